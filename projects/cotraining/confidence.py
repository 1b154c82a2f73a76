"""Thresholds, and the choice of images, from histograms of a model's confidence.

A histogram is K x BINS: for each class, the share of an image's pixels that are predicted as it,
by their confidence. It stands in for the image's probabilities, which would fill gigabytes.
"""

import numpy as np
import torch
from torch import Tensor

from dec.classes import IGNORE

BINS = 1000
_CENTRES = (np.arange(BINS) + 0.5) / BINS
_SMALLEST_SHARE = 5000 / (2048 * 1024)  # of an image, for it to teach a class
_BEST_PART = 0.2  # of the range of a class's confidences


def histogram(probabilities: Tensor) -> np.ndarray:
    """Of K x h x w probabilities."""
    confidence, labels = probabilities.max(dim=0)
    cells = labels * BINS + (confidence * BINS).long().clamp(max=BINS - 1)
    counts = torch.bincount(cells.flatten(), minlength=len(probabilities) * BINS)
    return (counts / labels.numel()).view(-1, BINS).cpu().numpy()


def class_thresholds(pooled: np.ndarray, portion: float, low: float, high: float) -> np.ndarray:
    """For each class of a summed histogram, the confidence that this portion of it exceeds."""
    below = pooled.cumsum(axis=1, dtype=np.float64)
    quantiles = _CENTRES[(below >= (1 - portion) * below[:, -1:]).argmax(axis=1)]
    return quantiles.clip(low, high)


def thresholded(probabilities: Tensor, thresholds: np.ndarray) -> Tensor:
    """h x w labels of K x h x w probabilities: void unless above their class's threshold."""
    confidence, labels = probabilities.max(dim=0)
    least = torch.from_numpy(thresholds).to(confidence)[labels]
    return labels.where(confidence > least, IGNORE).byte()


def image_score(counts: np.ndarray) -> float:
    """The mean of a histogram's confidences above 0.5."""
    confident = counts.sum(axis=0) * (_CENTRES > 0.5)
    return float(confident @ _CENTRES / (confident.sum() or 1))


def images_to_teach(
    histograms: np.ndarray, giver: np.ndarray, receiver: np.ndarray, count: int
) -> list[int]:
    """Which of the giver's N histograms to hand over, given both models' thresholds.

    It starts with the class in which the receiver is furthest behind, and takes the images in
    which the giver is surest of it.
    """
    chosen: dict[int, None] = {}
    for label in np.argsort(receiver - giver, kind="stable"):
        labelled = histograms[:, label] * (giver[label] < _CENTRES)
        shares = labelled.sum(axis=1)
        if (candidates := np.flatnonzero(shares > _SMALLEST_SHARE)).size:
            means = labelled[candidates] @ _CENTRES / shares[candidates]
            order = np.argsort(-means, kind="stable")
            is_best = means[order] >= means.max() - _BEST_PART * np.ptp(means)
            chosen |= dict.fromkeys(candidates[order][is_best].tolist())
    return list(chosen)[:count]
