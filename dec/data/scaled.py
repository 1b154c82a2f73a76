"""Crops of a resized image, without resizing the rest of it."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from dec.geometry import Size

Window = tuple[slice, slice]


@dataclass(frozen=True)
class ScaledMask:
    """H x W (x C) `pixels` as if resized to `shape` by OpenCV's nearest-pixel rule."""

    pixels: np.ndarray
    shape: Size

    def __getitem__(self, window: Window) -> np.ndarray:
        if self.pixels.shape[:2] == self.shape:
            return self.pixels[window]
        rows, columns = (
            np.minimum(np.arange(new)[part] * (1 / (new / old)), old - 1).astype(np.intp)
            for old, new, part in zip(self.pixels.shape, self.shape, window, strict=False)
        )
        return self.pixels.take(rows, axis=0).take(columns, axis=1)


def scaled_crop(
    read: Callable[[Window], np.ndarray],
    size: Size,
    new_size: Size,
    window: Window,
    smooth: bool = False,
) -> np.ndarray:
    """The `window` of an image of `size` resized linearly to `new_size`.

    `read` gives any window of the image itself, and is asked only for what the crop needs. With
    `smooth`, an image that shrinks to half or less is averaged, so that fine detail does not alias.
    """
    needed, lengths, steps, offsets = [], [], [], []
    for old, new, part in zip(size, new_size, window, strict=True):
        start, stop, _ = part.indices(new)
        first, last = ((at + 0.5) * old / new - 0.5 for at in (start, stop - 1))
        needed.append(slice(max(int(first), 0), min(int(last) + 2, old)))
        lengths.append(stop - start)
        steps.append(old / new)
        offsets.append(first - needed[-1].start)
    pixels = read((needed[0], needed[1]))
    if size == new_size:
        return pixels[: lengths[0], : lengths[1]]
    if smooth and min(steps) >= 2:
        side = int(min(steps)) // 2 * 2 + 1  # an odd one shifts nothing
        pixels = cv2.blur(pixels, (side, side))
    to_source = np.array([[steps[1], 0, offsets[1]], [0, steps[0], offsets[0]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        pixels, to_source, lengths[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
