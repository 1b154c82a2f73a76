"""How much of the difference between two models is due to the choice of images."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from dec.evaluation.scored_images import class_ious

FEWEST_IMAGES = 5  # with fewer, the draws are too alike to give an interval
_DRAWS = 2000
_DRAWS_AT_ONCE = 100  # it bounds the memory


@dataclass(frozen=True)
class Difference:
    """In points of IoU, with the ends of its 95 % interval if there is one."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of 0, and else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"{self.low:+z.1f} to {self.high:+z.1f}"

    @property
    def reading(self) -> str:
        if self.low is None:
            return "cannot tell"
        return {1: "better", 0: "within noise", -1: "worse"}[self.sign]


def paired_differences(
    counts: np.ndarray, reference: np.ndarray, in_mean: np.ndarray
) -> list[Difference | None]:
    """Each class's IoU less the reference's, and last the mIoU's. None where one has no IoU.

    Both counts are N x 3 x C, of the same images.
    """

    def scores(sums: np.ndarray) -> np.ndarray:
        ious = class_ious(sums)
        return np.concatenate([ious, mean_iou(ious[..., in_mean])[..., None]], axis=-1)

    values = scores(counts.sum(axis=0)) - scores(reference.sum(axis=0))
    drawn = [scores(ours) - scores(theirs) for ours, theirs in drawn_sums(counts, reference)]
    # A class that few images hold has few images to draw from, however large the set is.
    holders = [*(counts + reference).any(axis=1).sum(axis=0), len(counts)]
    return [
        None
        if np.isnan(value)
        else Difference(value, *(interval(draws, images) if images >= FEWEST_IMAGES else []))
        for value, draws, images in zip(
            values.tolist(), np.concatenate(drawn).T, holders, strict=True
        )
    ]


def drawn_sums(*counts: np.ndarray) -> Iterator[np.ndarray]:
    """Batches of M x B x 3 x C sums, from M models' N x 3 x C counts.

    Each of the B draws takes N images with replacement: the same for all models, so that a hard
    image does not count as noise.
    """
    stacked, images = np.stack(counts, axis=1).astype(np.float64), len(counts[0])
    random = np.random.default_rng(0)
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        times = random.multinomial(images, np.full(images, 1 / images), _DRAWS_AT_ONCE)
        yield np.tensordot(times, stacked, 1).swapaxes(0, 1)


def interval(draws: np.ndarray, images: int) -> list[float]:
    """The 95 % one. With few images plain percentiles are too close, so they widen as t does."""
    tail = ndtr(np.sqrt(images / (images - 1)) * stdtrit(images - 1, 0.025))
    return np.nanquantile(draws, [tail, 1 - tail]).tolist()


def mean_iou(ious: np.ndarray) -> np.ndarray:
    """The mean of ... x C IoUs, without the absent classes."""
    with np.errstate(invalid="ignore"):
        return np.nansum(ious, axis=-1) / np.isfinite(ious).sum(axis=-1)
