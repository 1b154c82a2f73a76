"""The images and videos to predict on, as one stream of frames."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dec.data.archives import is_archive
from dec.data.folder import FolderDataset
from dec.data.media.images import read_header, read_picture, read_pixels
from dec.data.media.listing import NamedFile, by_name, is_video, split_unreadable, suffix_of
from dec.data.media.value_range import ValueRange, choose_range, extent
from dec.data.media.video import VideoFrame, count_frames, read_frames
from dec.errors import DecError
from dec.utils.console import say, warn
from dec.utils.threads import threaded_map


@dataclass
class Frame:
    """An image, or one frame of a video."""

    name: str  # of its outputs; `<video>/<number>` in a video
    path: str
    pixels: np.ndarray  # H x W x C bytes
    in_video: VideoFrame | None = None

    @property
    def video_name(self) -> str | None:
        return self.name.rpartition("/")[0] if self.in_video else None


@dataclass
class Inputs:
    """The paths of images and of videos, by name."""

    images: dict[str, str]
    videos: dict[str, str] = field(default_factory=dict)
    stride: int = 1  # of a video, use every n-th frame
    value_ranges: dict[str, ValueRange] = field(default_factory=dict)  # of deep images, by path
    unreadable: list[str] = field(default_factory=list)  # a line on each file of another format

    @classmethod
    def find(
        cls,
        given: Sequence[str],
        stride: int = 1,
        known_range: Sequence[float] = (),
        is_stated: bool = False,
    ) -> "Inputs":
        """List files, folders and catalog datasets.

        `known_range` is the model's VALUE_RANGE. One that `is_stated` holds for any file.
        """
        found, unreadable, ranges = [], [], dict[str, ValueRange]()
        for item in given:
            files, declared = _files(item)
            files, others = split_unreadable(files)
            if extents := _extents([path for _, path in files if not is_video(path)]):
                declared = (known_range[0], known_range[1]) if is_stated else declared
                chosen = declared or choose_range(list(extents.values()), known_range, item)
                say(
                    "{}: of values with more than 8 bits, {:g} is black and {:g} white".format(
                        item, *chosen
                    )
                )
                ranges |= dict.fromkeys(extents, chosen)
            found += files
            unreadable += others
        images = by_name((name, path) for name, path in found if not is_video(path))
        videos = by_name((name, path) for name, path in found if is_video(path))
        return cls(images, videos, stride, ranges, unreadable)

    def has(self, name: str) -> bool:
        """Whether an output of this name will be made."""
        return name in self.images or name.rpartition("/")[0] in self.videos

    def count(self) -> int:
        """About how many frames there are."""
        count = len(self.images)
        for path in self.videos.values():
            try:
                count += -(-count_frames(Path(path)) // self.stride)
            except DecError:  # reported when its turn comes
                count += 1
        return count

    def frames(self) -> Iterator[Frame | DecError]:
        """Decode ahead of the consumer. A file that cannot be read yields its error."""
        yield from map(DecError, self.unreadable)
        yield from threaded_map(self._image, self.images, threads=2)
        stream = (frame for name in self.videos for frame in self._video(name))
        ahead = threaded_map(lambda _: next(stream, None), itertools.count(), threads=1)
        while frame := next(ahead):
            yield frame

    def spread(self, count: int) -> list[Frame]:
        """Up to `count` frames, evenly spread. A file that cannot be read is an error."""
        step = max(self.count() // count, 1)
        images = dict(list(self.images.items())[::step][:count])
        few = replace(self, images=images, stride=self.stride * step, unreadable=[])
        frames = []
        for frame in itertools.islice(few.frames(), count):
            if isinstance(frame, DecError):
                raise frame
            frames.append(frame)
        return frames

    def read(self, name: str) -> np.ndarray:
        """The H x W x C pixels of an image."""
        path = self.images[name]
        return read_picture(path, value_range=self.value_ranges.get(path))

    def _image(self, name: str) -> Frame | DecError:
        try:
            return Frame(name, self.images[name], self.read(name))
        except DecError as error:
            return error

    def _video(self, name: str) -> Iterator[Frame | DecError]:
        path = self.videos[name]
        try:
            for frame in read_frames(Path(path), self.stride):
                yield Frame(f"{name}/{frame_name(frame.number)}", path, frame.rgb, frame)
        except DecError as error:
            yield error


def frame_name(number: int) -> str:
    return f"{number:06d}"


def _files(given: str) -> tuple[list[NamedFile], ValueRange | None]:
    """The files of a path or a catalog dataset, and the range that its dataset.yaml gives."""
    path = Path(given).expanduser()
    if path.is_dir() or is_archive(path):
        dataset = FolderDataset.open(Path(os.path.abspath(path)), split="all")
        files, left_out = dataset.media()
        for line in left_out:
            warn(f"left out: {line}")
        return files, dataset.value_range
    if path.is_file():
        return [(path.stem, str(path))], None
    unknown = DecError(f"There is no image, video, folder or catalog dataset named '{given}'.")
    try:
        from dec.data.catalog import DatasetCatalog, get_datasets
    except ModuleNotFoundError:  # an exported model predicts without Detectron2
        raise unknown from None
    if given not in DatasetCatalog:
        raise unknown
    records = [r for dataset in get_datasets(given) for r in dataset.listing(False).records]
    return [(record["image_id"], record["file_name"]) for record in records], None


def _extents(paths: list[str]) -> dict[str, ValueRange]:
    """Of the images that have more than 8 bits, by path."""

    def measure(path: str) -> ValueRange | None:
        with suppress(DecError):  # reported when its turn comes
            return extent(read_pixels(path)) if read_header(path).is_deep else None
        return None

    paths = [path for path in paths if suffix_of(path) not in (".jpg", ".jpeg", ".heic")]
    return {path: x for path, x in zip(paths, threaded_map(measure, paths), strict=True) if x}
