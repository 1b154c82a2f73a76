"""The images that an export names and does not hold."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from dec.data.archives import is_archive
from dec.data.catalog import full_name, get_datasets
from dec.data.folder import FolderDataset
from dec.data.layouts.tree import last_part, split_suffix
from dec.data.media.images import write_png
from dec.data.media.listing import IMAGE_SUFFIXES, is_video, pairing_key
from dec.data.media.sparse_frames import SparseFrames
from dec.data.own_folders import flat_name
from dec.errors import DecError
from dec.utils.files import cache_folder
from dec.utils.hashing import cached_file_digest, digest, file_stamp

_FRAME = re.compile(r"(.+)_(\d{6,})")


class ImageSearch:
    """Finds an image, or a video's frame, by its name among those of some datasets."""

    def __init__(self, places: Sequence[str]) -> None:
        self.places = places
        self._frames: Callable[[Path], SparseFrames] = cache(SparseFrames)
        self.videos: dict[str, str] = {}  # of the frames that it has found, by their files

    def find(self, reference: str) -> str | None:
        """`reference` is a name or a path, perhaps on another machine. Its longest end counts."""
        stem, suffix = split_suffix(reference := pairing_key(reference).replace("\\", "/"))
        parts = (stem if suffix in IMAGE_SUFFIXES else reference).split("/")
        names = ["_".join(parts[start:]) for start in range(len(parts))]
        images, by_last_part, _ = self._index
        for found in self._matches(names, images, by_last_part[parts[-1]]):
            if len({cached_file_digest(Path(path)) for path in found}) > 1:
                raise DecError(
                    f"'{reference}' could be {found[0]} or {found[-1]}. Name the folder with the "
                    "right one, with --images."
                )
            if found:
                return found[0]
        return None

    def _matches(
        self, names: list[str], images: dict[str, list[str]], last: list[str]
    ) -> Iterator[list[str]]:
        for name in names:
            yield images[name] or self._frame(name)
        yield last

    def _frame(self, name: str) -> list[str]:
        if not (match := _FRAME.fullmatch(name)):
            return []
        videos, number = self._index[2], int(match[2])
        # CVAT calls the frames of a video frame_000000 and so on.
        is_cvats = match[1] == "frame"
        paths = videos[match[1]] or [x for own in videos.values() for x in own if is_cvats]
        return [self._saved_frame(Path(path), number) for path in paths]

    def _saved_frame(self, video: Path, number: int) -> str:
        file = cache_folder() / "frames" / f"{digest([str(video), file_stamp(video)])}-{number}.png"
        if not file.exists():
            [(_, rgb)] = self._frames(video).read([number])
            write_png(file, rgb)
        self.videos[str(file)] = str(video)
        return str(file)

    @cached_property
    def _index(self) -> list[dict[str, list[str]]]:
        """Paths by flat name: of images, of images by their last part alone, and of videos."""
        images, by_last_part, videos = (defaultdict[str, list[str]](list) for _ in range(3))
        for name, path in (file for place in self.places for file in _files(place)):
            (videos if is_video(path) else images)[flat_name(pairing_key(name))].append(path)
            if not is_video(path):
                by_last_part[last_part(pairing_key(name))].append(path)
        return [images, by_last_part, videos]


def _files(place: str) -> list[tuple[str, str]]:
    path = Path(full_name(place))
    if path.is_file() and not is_archive(path):
        return [(path.stem, str(path))]
    return [
        file
        for x in get_datasets(place, split="all")
        for file in (x.media()[0] if isinstance(x, FolderDataset) else x.images().items())
    ]
