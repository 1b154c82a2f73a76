"""Users' own datasets: a folder with an optional dataset.yaml, or a video."""

import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dec.classes import Color, parse_color, plain_name
from dec.data.dataset import SIDES, Dataset, Listing
from dec.data.encodings import CHANNELS, NAMED_ENCODINGS, TRAIN_IDS, Encoding, Meaning
from dec.data.media.frame_cache import cached_frames
from dec.data.media.listing import (
    MEDIA_SUFFIXES,
    NamedFile,
    by_name,
    find_files,
    is_video,
    split_unreadable,
    without_own_outputs,
)
from dec.data.media.value_range import ValueRange
from dec.errors import DecError, one_of
from dec.utils.yaml_files import read_yaml

DEFAULT_FRAME_STRIDE = 10
_KEYS = (
    "encoding",
    "values",
    "channel",
    "margins",
    "range",
    "labels_drawn_on",
    "palette",
    "partial",
    "predictions",
)
_RENDER_PASS = re.compile(
    r"(?i)(\b|_)(depth|disparity|normal|instance|mask|seg(mentation)?|semantic|flow|ann|gt)s?(\b|_)"
)


@dataclass(kw_only=True)
class FolderDataset(Dataset):
    """`images/` and `labels/` paired by name, a bare folder of images and videos, or a video."""

    path: Path
    frame_stride: int = DEFAULT_FRAME_STRIDE

    @classmethod
    def open(cls, path: Path, frame_stride: int = DEFAULT_FRAME_STRIDE) -> "FolderDataset":
        if path.is_file():
            if not is_video(path):
                raise DecError(f"{path} is not a dataset: give a folder or a video.")
            return cls(name=path.stem, path=path, frame_stride=frame_stride)
        file = _description_file(path)
        described = read_yaml(file) if file.exists() else {}
        for key in described:
            one_of(str(key), _KEYS, f"{file}: a key")
        return cls(
            name=path.name,
            path=path,
            frame_stride=frame_stride,
            encoding=_encoding(described, file),
            margins=_margins(described.get("margins") or {}, file),
            value_range=_value_range(described.get("range"), file),
            is_partial=_choice(described, "partial", ["true", "false"], file) == "true",
            accepts_predictions=bool(_choice(described, "predictions", ["checked"], file)),
        )

    @property
    def catalog_name(self) -> str:
        return str(self.path)

    @property
    def is_labelled(self) -> bool:
        return _subfolder(self.path, "labels") is not None

    def images(self) -> dict[str, str]:
        images, listing = self.scan(labelled=False)
        if listing.problems:
            raise DecError(listing.problems[0])
        return images

    def scan(self, labelled: bool) -> tuple[dict[str, str], Listing]:
        files, listing, images = [(self.name, str(self.path))], Listing(), []
        if self.path.is_dir():
            files, listing.left_out = find_media(self.path, labelled)
        files, unreadable = split_unreadable(files)
        (listing.problems if len(unreadable) >= len(files) else listing.left_out).extend(unreadable)
        for name, path in files:
            if not is_video(path):
                images.append((name, path))
                continue
            try:
                frames = cached_frames(Path(path), self.frame_stride)
                images += [(f"{name}/{number:06d}", frame) for number, frame in frames.items()]
            except DecError as error:  # the other videos are still checked
                listing.problems.append(str(error))
        if not images:
            raise DecError("\n".join(listing.problems[:10]))
        return by_name(images), listing

    def labels(self) -> dict[str, str]:
        folder = _subfolder(self.path, "labels")
        if folder is None or not (labels := find_files(folder)):
            raise DecError(
                f"{self.path} has no labels. A source or validation set needs images/ and "
                "labels/, with a label of the same name for each image."
            )
        return by_name(labels)


def find_media(folder: Path, labelled: bool = False) -> tuple[list[NamedFile], list[str]]:
    """A folder's images and videos, and a line on each part of it that is left out.

    Names start below `images/`, if there is one. Labels, a renderer's other outputs and our own are
    not listed. In a role that is `labelled`, nothing beside `images/` is.
    """
    images, labels = _subfolder(folder, "images"), _subfolder(folder, "labels")
    main = find_files(images, MEDIA_SUFFIXES) if images else []
    names, left_out = {name for name, _ in main}, []
    parts: dict[str, list[NamedFile]] = {}
    skipped = [x.name for x in (images, labels) if x]
    for name, path in without_own_outputs(find_files(folder, MEDIA_SUFFIXES, skipped)):
        parts.setdefault(name.partition("/")[0] if "/" in name else "", []).append((name, path))
    beside = []
    for part, files in parts.items():
        is_parallel = all(name.partition("/")[2] in names for name, _ in files)
        if images and (labelled or _RENDER_PASS.search(part) or (labels and is_parallel)):
            cause = "they are not in images/" if labelled else "they seem to be labels or depth"
            left_out.append(f"{len(files):,} file(s) in {folder / part}: {cause}")
        else:
            beside += files
    found = (main if labelled else without_own_outputs(main)) + sorted(beside)
    if not found:
        raise DecError(f"{folder} has no images or videos, other than labels and dec's outputs.")
    return found, left_out


def _subfolder(folder: Path, name: str) -> Path | None:
    found = _entries(folder, name) if folder.is_dir() else []
    return next((path for path in found if path.is_dir()), None)


def _entries(folder: Path, pattern: str) -> list[Path]:
    names = [name for name in os.listdir(folder) if re.fullmatch(pattern, name, re.IGNORECASE)]
    return [folder / name for name in sorted(names, reverse=True)]


def _description_file(folder: Path) -> Path:
    """Overlooking a description under a near name would decode the labels as something else."""
    file, *others = _entries(folder, r"datasets?(\.ya?ml)+(\.txt)?") or [folder / "dataset.yaml"]
    if others:
        raise DecError(f"{file} and {others[0]} both describe the dataset. Keep one.")
    return file


def _choice(described: dict[str, Any], key: str, options: list[str], file: Path) -> str | None:
    return (
        one_of(plain_name(described[key]), options, f"{file}: '{key}'")
        if key in described
        else None
    )


def _value_range(values: Any, file: Path) -> ValueRange | None:
    if values is None:
        return None
    is_pair = isinstance(values, list) and [type(x) in (int, float) for x in values] == [True] * 2
    if not is_pair or not -math.inf < values[0] < values[1] < math.inf:
        raise DecError(f"{file}: 'range' must be the values of black and white, as in [0, 4095].")
    return values[0], values[1]


def _encoding(described: dict[str, Any], file: Path) -> Encoding:
    if "values" in described and "encoding" in described:
        raise DecError(f"{file} has both 'encoding' and 'values'. Keep one.")
    if "values" in described:
        encoding = _listed_values(described["values"], file)
    else:
        name = plain_name(described.get("encoding", TRAIN_IDS.name)).replace(" ", "-")
        name = one_of(name.replace("colours", "colors"), NAMED_ENCODINGS, f"{file}: 'encoding'")
        encoding = NAMED_ENCODINGS[name]
    return replace(
        encoding,
        channel=_choice(described, "channel", list(CHANNELS), file),
        drawn_on=_choice(described, "labels_drawn_on", ["upright", "stored"], file),
        trusts_indices=bool(_choice(described, "palette", ["indices"], file)),
    )


def _listed_values(values: object, file: Path) -> Encoding:
    if not values or not isinstance(values, dict):
        raise DecError(f"{file}: 'values' must be indented lines such as '7: road'.")
    ids: dict[int, Meaning] = {}
    colors: dict[Color, Meaning] = {}
    for value, named in values.items():
        names = named if isinstance(named, list) else [named]
        if not names or not all(type(name) in (str, int) for name in names):
            raise DecError(f"{file}: value {value} needs a class name, a list of them or 'ignore'.")
        meaning = () if list(map(plain_name, names)) == ["ignore"] else tuple(map(str, names))
        if color := parse_color(value):
            first = colors.setdefault(color, meaning)
        elif str(value).isdecimal() and int(value) < 2**16:
            first = ids.setdefault(int(value), meaning)
        else:
            raise DecError(f'{file}: {value!r} is neither an id up to 65535 nor a colour "R,G,B".')
        if first != meaning:
            raise DecError(f"{file}: value {value} is given twice.")
    return Encoding(file.name, str(file), ids, colors)


def _margins(margins: object, file: Path) -> dict[str, float]:
    if not isinstance(margins, dict):
        raise DecError(f"{file}: 'margins' must look like {{bottom: 0.12}}.")
    for side, share in margins.items():
        one_of(side, SIDES, f"{file}: a margin's side")
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise DecError(
                f"{file}: margin '{side}' is {share!r}, but must be a share of the image from 0 "
                "to 1, such as 0.12."
            )
    if any(sum(margins.get(side, 0) for side in pair) >= 1 for pair in (SIDES[:2], SIDES[2:])):
        raise DecError(f"{file}: the margins cover the whole image.")
    return margins
