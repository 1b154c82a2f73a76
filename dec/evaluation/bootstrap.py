"""How much of the difference between two models is due to the choice of images."""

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

    Both counts are N x 3 x C, of the same images. Each draw takes N of those with replacement,
    the same for both models, so that a hard image does not count as noise.
    """
    both, images = np.stack([counts, reference], axis=1).astype(np.float64), len(counts)

    def differences(weights: np.ndarray) -> np.ndarray:
        ious = class_ious(np.tensordot(weights, both, 1))
        ious = np.concatenate([ious, mean_iou(ious[..., in_mean])[..., None]], axis=-1)
        return ious[..., 0, :] - ious[..., 1, :]

    random, chances = np.random.default_rng(0), np.full(images, 1 / images)
    batches = range(_DRAWS // _DRAWS_AT_ONCE)
    drawn = [differences(random.multinomial(images, chances, _DRAWS_AT_ONCE)) for _ in batches]
    # A class that few images hold has few images to draw from, however large the set is.
    holders = np.append((both[:, :, 1:].sum(axis=(1, 2)) > 0).sum(axis=0), images)
    found: list[Difference | None] = []
    for value, draws, count in zip(
        differences(np.ones(images)).tolist(), np.concatenate(drawn).T, holders, strict=True
    ):
        ends = _interval(draws, count) if count >= FEWEST_IMAGES and not np.isnan(value) else []
        found.append(None if np.isnan(value) else Difference(value, *ends))
    return found


def _interval(draws: np.ndarray, images: int) -> list[float]:
    """Plain percentiles are too close with few images, so they widen as Student's t does."""
    tail = ndtr(np.sqrt(images / (images - 1)) * stdtrit(images - 1, 0.025))
    return np.nanquantile(draws, [tail, 1 - tail]).tolist()


def mean_iou(ious: np.ndarray) -> np.ndarray:
    """The mean of ... x C IoUs, without the absent classes."""
    with np.errstate(invalid="ignore"):
        return np.nansum(ious, axis=-1) / np.isfinite(ious).sum(axis=-1)
