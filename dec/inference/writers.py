"""Outputs with a file for each image or video."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from dec.classes import Classes
from dec.data.media.drawing import overlay
from dec.data.media.provenance import refuse_to_replace, write_image
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Size, resize
from dec.inference.inputs import Frame, Inputs, frame_name
from dec.inference.prediction import Prediction
from dec.utils.files import atomic

Claim = tuple[Path, str]  # a file that will be written, and what for


@dataclass(frozen=True)
class Destination:
    """Where a command's outputs go, and what they describe."""

    folder: Path
    signature: str
    classes: Classes
    categories: dict[str, Category]


class Writer:
    """One kind of output. It is written within `with writer.opened()`."""

    is_ordered: ClassVar[bool] = True  # it takes the frames one at a time, in order

    def __init__(self, to: Destination) -> None:
        self.to, self.signature = to, to.signature

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        """The files that it will write. Those of a video's frames stand as `<folder>/*.png`."""
        raise NotImplementedError

    def check(self, inputs: Inputs) -> None:
        """Fail now if it would replace a file that is not its own."""
        for path, _ in self.claims(inputs):
            paths = filter(is_frame, path.parent.glob(path.name)) if path.stem == "*" else [path]
            refuse_to_replace(paths, self.signature)

    @contextmanager
    def opened(self) -> Iterator[None]:
        yield

    def write(self, frame: Frame, prediction: Prediction) -> None:
        raise NotImplementedError


class Images(Writer):
    """`<subfolder>/<name><suffix>` for each image, each frame of a video, or both."""

    is_ordered = False

    def __init__(
        self,
        to: Destination,
        subfolder: str,
        draw: Callable[[Frame, Prediction], np.ndarray],
        suffix: str = ".png",
        *,
        of_images: bool = True,
        of_videos: bool = True,
    ) -> None:
        super().__init__(to)
        self.folder, self.draw, self.suffix = to.folder / subfolder, draw, suffix
        self.of_images, self.of_videos = of_images, of_videos

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        for name, path in inputs.images.items() if self.of_images else ():
            yield self.folder / f"{name}{self.suffix}", path
        for name, path in inputs.videos.items() if self.of_videos else ():
            yield self.folder / name / f"*{self.suffix}", path

    def write(self, frame: Frame, prediction: Prediction) -> None:
        if self.of_images if frame.video_name is None else self.of_videos:
            path = self.folder / f"{frame.name}{self.suffix}"
            write_image(path, self.draw(frame, prediction), self.signature)


class OverlayVideos(Writer):
    """`overlays/<name>.mp4` for each video."""

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        return ((self._path(name), path) for name, path in inputs.videos.items())

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._name: str | None = None
        with ExitStack() as self._current:
            yield

    def write(self, frame: Frame, prediction: Prediction) -> None:
        if frame.video_name is None or frame.rate is None:
            return
        if frame.video_name != self._name:
            self._current.close()
            self._name = frame.video_name
            self._add = self._current.enter_context(
                _video_file(
                    self._path(self._name), prediction.mask.shape, frame.rate, self.signature
                )
            )
        self._add(overlay(frame.pixels, self.to.classes.paint(prediction.mask)))

    def _path(self, name: str) -> Path:
        return self.to.folder / "overlays" / f"{name}.mp4"


def is_frame(path: Path) -> bool:
    """Whether a file is named as the output of a video's frame would be."""
    return path.stem.isdecimal() and path.stem == frame_name(int(path.stem))


@contextmanager
def _video_file(
    path: Path, size: Size, rate: float, signature: str
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that adds an H x W x 3 RGB frame to an MP4 file."""
    height, width = (side + side % 2 for side in size)  # the codecs need even sides
    with atomic(path) as temporary, ExitStack() as stack:
        named = temporary.with_suffix(".mp4").absolute()  # the suffix chooses the container
        stack.callback(named.unlink, missing_ok=True)
        for codec in ("avc1", "mp4v"):  # browsers play H.264, but not every OpenCV has it
            code = cv2.VideoWriter.fourcc(*codec)
            video = cv2.VideoWriter(str(named), cv2.CAP_FFMPEG, code, rate, (width, height))
            if video.isOpened():
                break
        else:
            raise DecError(f"{path} cannot be written: OpenCV has no encoder for it.")
        try:
            yield lambda rgb: video.write(
                cv2.cvtColor(resize(rgb, (height, width)), cv2.COLOR_RGB2BGR)
            )
        finally:
            video.release()
        with named.open("ab") as file:  # a "free" box, which players skip
            file.write((8 + len(signature)).to_bytes(4, "big") + b"free" + signature.encode())
        named.replace(temporary)
