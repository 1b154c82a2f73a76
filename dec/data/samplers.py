"""Which image a training sample comes from, and where its crop lies."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dec.classes import IGNORE
from dec.data.labels import count_values
from dec.data.scaled import ScaledMask, Window
from dec.errors import DecError
from dec.geometry import Size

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
    """Prefers crops with two labels or more, of which none covers `max_share` or more.

    A category's `other` label may cover any share: it fills most of every crop of a small category.
    """

    size: Size
    max_share: float = 1.0
    other: int | None = None

    def __call__(self, label: ScaledMask, rng: np.random.Generator) -> Window:
        return _first_that(
            lambda: random_window(label.shape, self.size, rng),
            lambda window: self.max_share == 1 or self._is_varied(label[window]),
        )

    def _is_varied(self, crop: np.ndarray) -> bool:
        counts = count_values(crop)[:IGNORE]
        largest = counts[: self.other].max()
        return bool(np.count_nonzero(counts) > 1 and largest < self.max_share * counts.sum())


class Sampler:
    """Draws images by their N `weights`, and crops by the `rule`."""

    def __init__(self, weights: np.ndarray, rule: CropRule) -> None:
        self.any_image, self.rule = WeightedChoice(weights), rule

    def draw(self, rng: np.random.Generator) -> tuple[int, int | None]:
        """An image's index, and the label that its crop should hold, if any."""
        return self.any_image(rng), None

    def window(self, label: ScaledMask, wanted: int | None, rng: np.random.Generator) -> Window:
        """Where to crop the H x W `label`."""
        return self.rule(label, rng)


class BalancedSampler(Sampler):
    """For a `share` of the draws, takes a label uniformly and puts the crop on one of its pixels.

    It takes an image by the root of the label's share in it: large instances are favoured, but not
    so much that a few images are all that a rare class has.
    """

    def __init__(
        self, weights: np.ndarray, rule: CropRule, label_pixels: np.ndarray, share: float
    ) -> None:
        """`label_pixels` is N x K: the pixels of each label in each image."""
        super().__init__(weights, rule)
        self.share = share
        totals = np.maximum(label_pixels.sum(axis=1), 1)
        self.images_of = {
            value: WeightedChoice(weights * np.sqrt(pixels / totals))
            for value, pixels in enumerate(label_pixels.T)
            if pixels.any()
        }

    def draw(self, rng: np.random.Generator) -> tuple[int, int | None]:
        if rng.random() >= self.share:
            return super().draw(rng)
        value = int(rng.choice(list(self.images_of)))
        return self.images_of[value](rng), value

    def window(self, label: ScaledMask, wanted: int | None, rng: np.random.Generator) -> Window:
        if wanted is None or not (found := label[:, :] == wanted).any():  # or lost in resizing
            return self.rule(label, rng)
        row = WeightedChoice(np.count_nonzero(found, axis=1))(rng)
        pixel, size = (row, WeightedChoice(found[row])(rng)), self.rule.size
        top, left = (
            np.clip(at - rng.integers(crop), 0, max(side - crop, 0))
            for at, crop, side in zip(pixel, size, label.shape, strict=True)
        )
        return slice(top, top + size[0]), slice(left, left + size[1])


class RareClassSampler(Sampler):
    """DAFormer's sampling: the rarer a label, the more often a crop is made to hold it."""

    def __init__(
        self,
        weights: np.ndarray,
        rule: CropRule,
        label_pixels: np.ndarray,
        image_pixels: np.ndarray | int,
        temperature: float,
        crop_share: float,
    ) -> None:
        """An image serves a label of which it has more than `image_pixels`, a number or N x 1."""
        super().__init__(weights, rule)
        serves = label_pixels > image_pixels
        if not serves.any():
            raise DecError("No image has as much of any class as INPUT.SAMPLING.RARE asks for.")
        shares = weights @ label_pixels / (weights @ label_pixels).sum()
        exponents = np.where(serves.any(axis=0), (1 - shares) / temperature, -np.inf)
        odds = np.exp(exponents - exponents.max())
        self.probabilities = odds / odds.sum()
        self.any_label = WeightedChoice(odds)
        self.images_of = [WeightedChoice(weights * column) for column in serves.T]
        self.crop_pixels = round(crop_share * rule.size[0] * rule.size[1])

    def draw(self, rng: np.random.Generator) -> tuple[int, int | None]:
        value = self.any_label(rng)
        return self.images_of[value](rng), value

    def window(self, label: ScaledMask, wanted: int | None, rng: np.random.Generator) -> Window:
        return _first_that(
            lambda: self.rule(label, rng),
            lambda window: np.count_nonzero(label[window] == wanted) > self.crop_pixels,
        )


def _first_that(draw: Callable[[], Window], passes: Callable[[Window], object]) -> Window:
    for _ in range(_CROP_TESTS):
        if passes(window := draw()):
            return window
    return draw()
