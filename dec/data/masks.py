"""Stored masks of a pool's images: one PNG an image, its masks one below the other."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dec.data.media.images import write_png
from dec.errors import DecError

MASKS_FOLDER = "masks"  # in a stage's folder
_END_OF_PNG = b"IEND\xaeB`\x82"


@dataclass(frozen=True)
class MaskCache:
    """Masks by the image's index in its pool, which the stage's key pins."""

    folder: Path
    categories: int

    @classmethod
    def in_stage(cls, stage: str | Path, categories: int = 1) -> "MaskCache":
        """The masks in a stage's folder. Stored labels have one an image."""
        return cls(Path(stage, MASKS_FOLDER), categories)

    def path(self, index: int) -> Path:
        return self.folder / f"{index // 1000:03d}" / f"{index:06d}.png"

    def has(self, index: int) -> bool:
        """Whether the file is there to its end: a power cut can leave it short."""
        try:
            with self.path(index).open("rb") as file:
                file.seek(-len(_END_OF_PNG), 2)
                return file.read() == _END_OF_PNG
        except OSError:
            return False

    def write(self, index: int, masks: np.ndarray) -> None:
        """`masks` is G x H x W."""
        write_png(self.path(index), masks.reshape(-1, masks.shape[-1]))

    def read(self, index: int) -> np.ndarray:
        """H x W x G: an image with one channel per category; H x W for a single one."""
        path = self.path(index)
        stacked = None
        if self.has(index):
            stacked = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if stacked is None:
            raise DecError(f"{path} is missing or damaged. Delete it, and run `dec run` again.")
        return cv2.merge(np.split(stacked, self.categories))


@dataclass(frozen=True)
class BlankMasks(MaskCache):
    """Stands in for a cache that is not filled yet, to try a step on."""

    sizes: np.ndarray  # N x 2

    def read(self, index: int) -> np.ndarray:
        return np.zeros((*self.sizes[index], self.categories), np.uint8)
