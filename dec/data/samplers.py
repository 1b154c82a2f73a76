"""Which image a training sample comes from, and where its crop lies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dec.classes import IGNORE
from dec.data.labels import count_values
from dec.geometry import Size

Window = tuple[slice, slice]
_CROP_TESTS = 10  # after as many failures, the next crop is taken untested


class WeightedChoice:
    """Draws an index in proportion to its weight, in logarithmic time."""

    def __init__(self, weights: np.ndarray) -> None:
        self._indices = np.flatnonzero(weights)
        self._bounds = np.cumsum(weights[self._indices])

    def __call__(self, rng: np.random.Generator) -> int:
        return int(self._indices[np.searchsorted(self._bounds, rng.random() * self._bounds[-1])])


def random_window(size: Size, crop: Size, rng: np.random.Generator) -> Window:
    top, left = (rng.integers(max(side - c, 0) + 1) for side, c in zip(size, crop, strict=True))
    return slice(top, top + crop[0]), slice(left, left + crop[1])


@dataclass(frozen=True)
class CropRule:
    """Prefers crops with two labels or more, of which none covers `max_share` or more."""

    size: Size
    max_share: float = 1.0

    def __call__(self, label: np.ndarray, rng: np.random.Generator) -> Window:
        for window in self._candidates(label, rng, _CROP_TESTS if self.max_share < 1 else 0):
            counts = count_values(label[window])[:IGNORE]
            if counts.max() < self.max_share * counts.sum():
                return window
        return next(self._candidates(label, rng, 1))

    def around(self, label: np.ndarray, value: int, rng: np.random.Generator) -> Window:
        """A crop that holds a random pixel of this label, anywhere in it."""
        per_row = np.count_nonzero(label == value, axis=1)
        if not per_row.any():  # lost in resizing
            return self(label, rng)
        row = WeightedChoice(per_row)(rng)
        pixel = row, rng.choice(np.flatnonzero(label[row] == value))
        top, left = (
            np.clip(at - rng.integers(crop), 0, max(side - crop, 0))
            for at, crop, side in zip(pixel, self.size, label.shape, strict=True)
        )
        return slice(top, top + self.size[0]), slice(left, left + self.size[1])

    def _candidates(self, label: np.ndarray, rng: np.random.Generator, n: int) -> Iterator[Window]:
        return (random_window(label.shape, self.size, rng) for _ in range(n))


class SourceSampler:
    """Draws images by their weights, or for a share `balanced` of the draws by class.

    A balanced draw takes a label uniformly, and then an image by the root of the label's share in
    it: large instances are favoured, but not so much that a few images are all a rare class has.
    """

    def __init__(self, weights: np.ndarray, label_pixels: np.ndarray, balanced: float) -> None:
        """`weights` is N, and `label_pixels` N x K: the pixels of each label in each image."""
        self._any_image = WeightedChoice(weights)
        self._balanced = balanced
        totals = np.maximum(label_pixels.sum(axis=1), 1)
        self._images_of = {
            value: WeightedChoice(weights * np.sqrt(pixels / totals))
            for value, pixels in enumerate(label_pixels.T)
            if balanced and pixels.any()
        }

    def __call__(self, rng: np.random.Generator) -> tuple[int, int | None]:
        """An image's index, and the label that its crop should hold, if any."""
        if rng.random() >= self._balanced:
            return self._any_image(rng), None
        value = int(rng.choice(list(self._images_of)))
        return self._images_of[value](rng), value
