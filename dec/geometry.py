"""The size at which a network sees an image."""

from dataclasses import dataclass

import cv2
import numpy as np

Size = tuple[int, int]  # (height, width)


@dataclass(frozen=True)
class Resize:
    """Fit an image into `box`, its (long, short) sides, keeping its shape; then scale it."""

    box: tuple[int, ...] = ()
    scale: float = 1.0

    def __call__(self, size: Size) -> Size:
        factor = self.scale
        if self.box:
            factor *= min(max(self.box) / max(size), min(self.box) / min(size))
        height, width = (max(int(side * factor + 0.5), 1) for side in size)
        return height, width

    def __str__(self) -> str:
        fitted = f"fitted in {max(self.box)}x{min(self.box)}" if self.box else "original size"
        return fitted if self.scale == 1 else f"{fitted}, times {self.scale:g}"


def resize(pixels: np.ndarray, size: Size, *, nearest: bool = False) -> np.ndarray:
    """Resize H x W (x C) bytes: linearly for an image, to the nearest pixel for a mask."""
    if pixels.shape[:2] == size:
        return pixels
    interpolation = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    return cv2.resize(pixels, size[::-1], interpolation=interpolation)
