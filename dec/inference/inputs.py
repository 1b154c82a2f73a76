"""The images and videos to predict on, as one stream of frames."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from detectron2.data import DatasetCatalog

from dec.data import get_datasets, read_picture
from dec.data.folder import find_images
from dec.data.media.listing import IMAGE_SUFFIXES, by_name
from dec.data.media.provenance import is_signed
from dec.data.media.video import VIDEO_SUFFIXES, Video, is_video
from dec.errors import DecError
from dec.utils.threads import threaded_map


@dataclass
class Frame:
    """An image, or one frame of a video."""

    name: str  # of its outputs; `<video>/<number>` in a video
    path: str
    pixels: np.ndarray  # H x W x C bytes
    rate: float | None = None  # of its video, in predicted frames a second

    @property
    def video_name(self) -> str | None:
        return None if self.rate is None else self.name.rpartition("/")[0]


@dataclass
class Inputs:
    """The paths of images and of videos, by name."""

    images: dict[str, str]
    videos: dict[str, str] = field(default_factory=dict)
    stride: int = 1  # of a video, use every n-th frame

    @classmethod
    def find(cls, given: Sequence[str], output: Path, signature: str, stride: int = 1) -> "Inputs":
        """List files, folders and catalog datasets, without what earlier calls left in `output`."""
        inside = f"{output.resolve()}{os.sep}"
        found = [
            (name, path)
            for item in given
            for name, path in _files(item)
            if not (os.path.realpath(path).startswith(inside) and is_signed(path, signature))
        ]
        if not found:
            raise DecError(f"The inputs are all earlier outputs in {output}. Choose another.")
        images = by_name((name, path) for name, path in found if not is_video(path))
        return cls(images, by_name((name, path) for name, path in found if is_video(path)), stride)

    def count(self) -> int:
        """About how many frames there are."""
        count = len(self.images)
        for path in self.videos.values():
            try:
                count += -(-Video.open(Path(path)).length // self.stride)
            except DecError:  # reported when its turn comes
                count += 1
        return count

    def frames(self) -> Iterator[Frame | DecError]:
        """Decode ahead of the consumer. A file that cannot be read yields its error."""
        yield from threaded_map(self._image, self.images, threads=2)
        stream = (frame for name in self.videos for frame in self._video(name))
        ahead = threaded_map(lambda _: next(stream, None), itertools.count(), threads=1)
        while frame := next(ahead):
            yield frame

    def read(self, name: str) -> np.ndarray:
        """The H x W x C pixels of an image."""
        return read_picture(self.images[name])

    def _image(self, name: str) -> Frame | DecError:
        try:
            return Frame(name, self.images[name], self.read(name))
        except DecError as error:
            return error

    def _video(self, name: str) -> Iterator[Frame | DecError]:
        path, faults = self.videos[name], list[str]()
        try:
            video = Video.open(Path(path))
            for number, rgb in video.frames(self.stride, faults.append):
                yield Frame(f"{name}/{frame_name(number)}", path, rgb, video.rate / self.stride)
        except DecError as error:
            yield error
        yield from map(DecError, faults)


def frame_name(number: int) -> str:
    return f"{number:06d}"


def _files(given: str) -> list[tuple[str, str]]:
    """The (name, path) of the images and videos of a file, a folder or a catalog dataset."""
    path = Path(given).expanduser()
    if path.is_file():
        return [(path.stem, str(path))]
    if path.is_dir():
        found = find_images(path, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        if not found:
            raise DecError(f"{path} has no images (JPEG, PNG, WebP, TIFF, BMP) or videos.")
        return found
    if given not in DatasetCatalog:
        raise DecError(f"There is no image, video, folder or catalog dataset named '{given}'.")
    records = [r for dataset in get_datasets(given) for r in dataset.listing(False).records]
    return [(record["image_id"], record["file_name"]) for record in records]
