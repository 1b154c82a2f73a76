"""Ranking models without labels, by how well their masks survive a change of the objects' size.

It is consistency under a perturbation (arXiv 2503.00450), taken as a mean over all classes, so
that a model gains nothing by being sure of few. docs/comparing.md has the measures that lost.
"""

from collections.abc import Callable

import cv2
import numpy as np

from dec.evaluation.bootstrap import drawn_sums, interval
from dec.evaluation.scored_images import class_ious

PASSES = 2  # of a model, for each image
CAUTION = (
    "Steadiness is how well masks survive a shrinking of the image. It is a hint, and no mIoU: on "
    "21 models of streets and cracks, 9 in 10 clear leads were right. It flatters self-training a "
    "little, and is blind to steady mistakes."
)
_SHRINKING = 0.7
_SMALLEST_LEAD = 3.0  # in points; closer models were ranked little better than by chance
_FEWEST_IMAGES = 8


def agreement(
    segment: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray, mask: np.ndarray, classes: int
) -> np.ndarray:
    """3 x C counts as in `ScoredImages`, of a shrunken image's mask against its own H x W `mask`.

    Its mirror images fill the frame, so that a model's own resizing cannot undo the shrinking.
    """
    height, width = mask.shape
    rows, columns = (max(round(side * _SHRINKING), 1) for side in mask.shape)
    top, left = (height - rows) // 2, (width - columns) // 2
    small = cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_AREA)
    margins = [(top, height - rows - top), (left, width - columns - left), (0, 0)]
    inside = segment(np.pad(small, margins, "symmetric"))[top : top + rows, left : left + columns]
    again = cv2.resize(inside, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    parts: list[np.ndarray] = [mask[mask == again], mask.ravel(), again.ravel()]
    return np.stack([np.bincount(part, minlength=classes) for part in parts])


def steadiness(counts: np.ndarray) -> float:
    """From 0 to 100, of N x 3 x C agreements. A class that is never predicted counts as 0."""
    return float(_of_sums(counts.sum(axis=0)))


def lead(counts: np.ndarray, reference: np.ndarray) -> int:
    """1 if a model is clearly steadier than the reference, -1 if clearly less so, and else 0."""
    gap = steadiness(counts) - steadiness(reference)
    if abs(gap) < _SMALLEST_LEAD or len(counts) < _FEWEST_IMAGES:
        return 0
    gaps = [_of_sums(ours) - _of_sums(theirs) for ours, theirs in drawn_sums(counts, reference)]
    low, high = interval(np.concatenate(gaps), len(counts))
    return (low > 0) - (high < 0)


def _of_sums(counts: np.ndarray) -> np.ndarray:
    return np.nan_to_num(class_ious(counts)).mean(axis=-1)
