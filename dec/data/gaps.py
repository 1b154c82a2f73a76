"""Filling the gaps in see-through classes.

A simulator labels the sky between a tree's twigs and the wires of a fence. People draw around such
objects, and Cityscapes' policy asks for that.
"""

from collections.abc import Collection

import cv2
import numpy as np


class GapFiller:
    """A morphological closing of the `solid` labels. It paints over commoner labels alone."""

    def __init__(self, solid: Collection[int], radius: int, label_pixels: np.ndarray) -> None:
        """`label_pixels` has the count of each of the K labels."""
        self._radius = radius
        self._disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
        pixels = np.pad(label_pixels, (0, 256 - len(label_pixels)))
        commonest_first = sorted(solid, key=lambda value: -pixels[value])
        self._gives_way = {value: pixels > pixels[value] for value in commonest_first}

    def __call__(self, label: np.ndarray) -> np.ndarray:
        """H x W labels."""
        filled, inside = label.copy(), slice(self._radius, -self._radius)
        for value, gives_way in self._gives_way.items():
            if (mask := label == value).any():
                padded = np.pad(mask, self._radius).view(np.uint8)  # the border closes no gap
                closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, self._disc)[inside, inside]
                filled[closed.view(bool) & gives_way[filled]] = value
        return filled
