"""Users' own datasets: a folder with an optional dataset.yaml, or a video."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dec.classes import Color, parse_color, plain_name
from dec.data.dataset import SIDES, Dataset
from dec.data.encodings import CHANNELS, NAMED_ENCODINGS, TRAIN_IDS, Encoding, Meaning
from dec.data.media.listing import IMAGE_SUFFIXES, by_name, find_files
from dec.data.media.video import VIDEO_SUFFIXES, video_frames
from dec.errors import DecError, one_of
from dec.utils.yaml_files import read_yaml

DEFAULT_FRAME_STRIDE = 10


@dataclass(kw_only=True)
class FolderDataset(Dataset):
    """`images/` and `labels/` paired by name, a bare folder of images and videos, or a video."""

    path: Path
    frame_stride: int = DEFAULT_FRAME_STRIDE

    @classmethod
    def open(cls, path: Path, frame_stride: int = DEFAULT_FRAME_STRIDE) -> "FolderDataset":
        if path.is_file():
            if path.suffix.lower() not in VIDEO_SUFFIXES:
                raise DecError(f"{path} is not a dataset: give a folder or a video.")
            return cls(name=path.stem, path=path, frame_stride=frame_stride)
        file = _description_file(path)
        described = read_yaml(file) if file.exists() else {}
        for key in described:
            one_of(str(key), ["encoding", "values", "channel", "margins"], f"{file}: a key")
        return cls(
            name=path.name,
            path=path,
            frame_stride=frame_stride,
            encoding=_encoding(described, file),
            margins=_margins(described.get("margins") or {}, file),
        )

    @property
    def catalog_name(self) -> str:
        return str(self.path)

    @property
    def is_labelled(self) -> bool:
        return _subfolder(self.path, "labels") is not None

    def images(self) -> dict[str, str]:
        files = [(self.name, str(self.path))]
        if self.path.is_dir():
            files = find_images(self.path, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        images = []
        for name, path in files:
            if path[path.rfind(".") :].lower() not in VIDEO_SUFFIXES:
                images.append((name, path))
            else:
                frames = video_frames(Path(path), self.frame_stride)
                images += [(f"{name}/{number:06d}", frame) for number, frame in frames.items()]
        if not images:
            raise DecError(f"{self.path} has no images (JPEG, PNG, WebP, TIFF, BMP) or videos.")
        return by_name(images)

    def labels(self) -> dict[str, str]:
        folder = _subfolder(self.path, "labels")
        if folder is None or not (labels := find_files(folder)):
            raise DecError(
                f"{self.path} has no labels. A source or validation set needs images/ and "
                "labels/, with a label of the same name for each image."
            )
        return by_name(labels)


def find_images(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[tuple[str, str]]:
    """The (name, path) of the files in a folder's `images/`, or else of all but its `labels/`."""
    if images := _subfolder(folder, "images"):
        return find_files(images, suffixes)
    labels = _subfolder(folder, "labels")
    return find_files(folder, suffixes, skip=[labels.name] if labels else [])


def _subfolder(folder: Path, name: str) -> Path | None:
    spellings = (folder / spelling for spelling in (name, name.title(), name.upper()))
    return next((path for path in spellings if path.is_dir()), None)


def _description_file(folder: Path) -> Path:
    """Overlooking a description under a near name would decode the labels as something else."""
    near = (folder / name for name in ("dataset.yaml", "dataset.yml", "dataset.yaml.txt"))
    return next((path for path in near if path.exists()), folder / "dataset.yaml")


def _encoding(described: dict[str, Any], file: Path) -> Encoding:
    if "values" in described and "encoding" in described:
        raise DecError(f"{file} has both 'encoding' and 'values'. Keep one.")
    if "values" in described:
        encoding = _listed_values(described["values"], file)
    else:
        name = plain_name(described.get("encoding", TRAIN_IDS.name)).replace(" ", "-")
        name = one_of(name.replace("colours", "colors"), NAMED_ENCODINGS, f"{file}: 'encoding'")
        encoding = NAMED_ENCODINGS[name]
    if "channel" in described:
        channel = one_of(plain_name(described["channel"]), CHANNELS, f"{file}: 'channel'")
        encoding = replace(encoding, channel=channel)
    return encoding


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
