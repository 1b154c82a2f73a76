"""A bounded, evenly spread share of any number of images and frames."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from dec.data.media.sparse_frames import SparseFrames
from dec.errors import DecError
from dec.inference.inputs import Frame, Inputs, frame_name
from dec.utils.console import track, warn

_FRAMES_AN_IMAGE = 10  # neighbouring frames differ little, so they count for less


class Candidates:
    """What cannot be read is reported and passed over."""

    def __init__(self, inputs: Inputs, most: int) -> None:
        self.inputs, self.videos = inputs, dict[str, SparseFrames]()
        for line in inputs.unreadable:
            warn(line)
        for name, path in track(inputs.videos.items(), "indexing videos", len(inputs.videos)):
            try:
                self.videos[name] = SparseFrames(Path(path))
            except DecError as error:
                warn(str(error))
        self.total = len(inputs.images) + sum(map(len, self.videos.values()))
        sizes = [len(inputs.images), *(len(x) / _FRAMES_AN_IMAGE for x in self.videos.values())]
        bounds = np.round(np.cumsum(sizes) * most / max(sum(sizes), 1e-9)).astype(int)
        of_images, *of_videos = np.diff(bounds, prepend=0).tolist()
        images, count = list(inputs.images), min(of_images, len(inputs.images))
        self.names = [images[index * len(images) // count] for index in range(count)]
        for (name, video), count in zip(self.videos.items(), of_videos, strict=True):
            self.names += [f"{name}/{frame_name(number)}" for number in video.spread(count)]

    def read(self, names: Collection[str]) -> Iterator[Frame]:
        """One at a time: the images first, and then each video's frames in order."""
        images = self.inputs.images
        for name in filter(images.__contains__, names):
            try:
                yield Frame(name, images[name], self.inputs.read(name))
            except DecError as error:
                warn(str(error))
        parts = [name.rpartition("/") for name in names if name not in images]
        for name, video in self.videos.items():
            try:
                for number, rgb in video.read([int(x) for own, _, x in parts if own == name]):
                    yield Frame(f"{name}/{frame_name(number)}", str(video.path), rgb)
            except DecError as error:
                warn(str(error))
