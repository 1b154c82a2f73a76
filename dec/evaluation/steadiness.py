"""Ranking models without labels, by how well their masks survive a change of the image."""

from collections.abc import Callable

import numpy as np

from dec.evaluation.bootstrap import mean_iou, paired_differences
from dec.evaluation.scored_images import class_ious

PASSES = 2  # of a model, for each image
CAUTION = "That is a hint."
MARGIN = 2.0


def agreement(
    segment: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray, mask: np.ndarray, classes: int
) -> np.ndarray:
    """3 x C counts as in `ScoredImages`, with an image's own `mask` in place of the truth."""
    again = segment(rgb[:, ::-1])[:, ::-1]
    parts = (mask[mask == again], mask.ravel(), again.ravel())
    return np.stack([np.bincount(part, minlength=classes) for part in parts])


def steadiness(counts: np.ndarray) -> float:
    """From N x 3 x C agreements."""
    return float(mean_iou(class_ious(counts.sum(axis=0))))


def lead(counts: np.ndarray, reference: np.ndarray) -> int:
    found = paired_differences(counts, reference, np.ones(counts.shape[-1], bool))[-1]
    assert found
    return found.sign * (abs(found.value) > MARGIN)
