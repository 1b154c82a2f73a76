"""Outputs with a file for each image or video."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dec.data.media.drawing import mask_overlay
from dec.data.media.provenance import write_image
from dec.data.media.video import writing_video
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction
from dec.inference.writers.base import Claim, Destination, Writer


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
        facts: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(to)
        self.folder, self.draw, self.suffix = to.folder / subfolder, draw, suffix
        self.facts = facts or ({"content": subfolder} if subfolder else to.facts)
        self.of_images, self.of_videos = of_images, of_videos

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        for name, path in inputs.images.items() if self.of_images else ():
            yield self.folder / f"{name}{self.suffix}", path
        for name, path in inputs.videos.items() if self.of_videos else ():
            yield self.folder / name / f"*{self.suffix}", path

    def write(self, frame: Frame, prediction: Prediction) -> None:
        if self.of_images if frame.video_name is None else self.of_videos:
            path = self.folder / f"{frame.name}{self.suffix}"
            write_image(path, self.draw(frame, prediction), self.to.command, self.facts)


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
        if frame.video_name is None or frame.in_video is None:
            return
        if frame.video_name != self._name:
            self._current.close()
            self._name = frame.video_name
            self._add = self._current.enter_context(
                writing_video(self._path(self._name), prediction.mask.shape, self.to.command)
            )
        rgb = mask_overlay(frame.pixels, prediction.mask, self.to.classes)
        self._add(replace(frame.in_video, rgb=rgb))

    def _path(self, name: str) -> Path:
        return self.to.folder / "overlays" / f"{name}.mp4"
