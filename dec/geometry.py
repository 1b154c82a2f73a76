"""The size at which a network sees an image."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from dec.utils.sizes import larger, rounded, smaller

Size = tuple[int, int]  # (height, width)


@dataclass(frozen=True)
class Resize:
    """Fit an image into `box`, its (long, short) sides, or else to `megapixels`; then scale it."""

    box: tuple[int, ...] = ()
    scale: float = 1.0
    megapixels: float = 0.0

    @classmethod
    def from_config(cls, section: Any, scale: float = 1.0) -> "Resize":
        """`section` is INPUT.SOURCE, INPUT.TARGET or INPUT.TEST."""
        return cls(tuple(section.BOX), scale, 0.0 if section.BOX else section.MEGAPIXELS)

    def __call__(self, size: Size) -> Size:
        factor = self.scale
        if self.box:
            factor *= smaller(max(self.box) / larger(*size), min(self.box) / smaller(*size))
        elif self.megapixels:
            factor *= (self.megapixels * 1e6 / (size[0] * size[1])) ** 0.5
        height, width = (larger(rounded(side * factor), 1) for side in size)
        return height, width

    def __str__(self) -> str:
        fitted = f"{self.megapixels:g} megapixels" if self.megapixels else "original size"
        fitted = f"fitted in {max(self.box)}x{min(self.box)}" if self.box else fitted
        return fitted if self.scale == 1 else f"{fitted}, times {self.scale:g}"


def middle_size(sizes: np.ndarray) -> Size:
    """Of N x 2 sizes, the one with the median area."""
    height, width = sizes[np.argsort(sizes.prod(axis=1))[len(sizes) // 2]].tolist()
    return height, width


def resize(pixels: np.ndarray, size: Size, *, nearest: bool = False) -> np.ndarray:
    """Resize H x W (x C) bytes: linearly for an image, to the nearest pixel for a mask."""
    if pixels.shape[:2] == size:
        return pixels
    interpolation = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    return cv2.resize(pixels, size[::-1], interpolation=interpolation)
