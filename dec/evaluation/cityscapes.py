"""Cityscapes' further scores: IoU over its seven categories, and instance-weighted IoU (iIoU)."""

import os

import numpy as np

from dec.classes import CITYSCAPES
from dec.data.encodings import CITYSCAPES_IDS
from dec.data.media.images import open_image

# Flat, construction, object, nature, sky, human and vehicle, as class indices.
_CATEGORIES = [[0, 1], [2, 3, 4], [5, 6, 7], [8, 9], [10], [11, 12], [13, 14, 15, 16, 17, 18]]
# The mean pixels of an instance, as the official scorer has them.
_MEAN_SIZES = {
    "person": 3462.4756337644,
    "rider": 3930.4788056518,
    "car": 12794.0202738185,
    "truck": 27855.1264367816,
    "bus": 35732.1511111111,
    "train": 67583.7075812274,
    "motorcycle": 6298.7200839748,
    "bicycle": 4672.3249222261,
}
_THINGS = [[CITYSCAPES.names.index(name)] for name in _MEAN_SIZES]


def weighted_hits(label_path: str, mask: np.ndarray) -> np.ndarray | None:
    """19 x 20 pixels, true by predicted, with each instance scaled to its class's mean size.

    The last column has what was predicted as no class. It is None without the file of instances.
    """
    path = label_path.replace("_labelIds.png", "_instanceIds.png")
    if path == label_path or not os.path.exists(path):
        return None
    with open_image(path) as file:
        instances = np.asarray(file).astype(np.int64)
    inside, count = instances > 1000, len(CITYSCAPES) + 1
    ids, rows = np.unique(instances[inside], return_inverse=True)
    pairs = rows * count + np.minimum(mask[inside], count - 1)
    counts = np.bincount(pairs, minlength=len(ids) * count).reshape(-1, count)
    hits = np.zeros((count - 1, count))
    for instance, row in zip(ids.tolist(), counts, strict=True):
        for name in set(CITYSCAPES_IDS.ids.get(instance // 1000, ())) & _MEAN_SIZES.keys():
            hits[CITYSCAPES.names.index(name)] += row * _MEAN_SIZES[name] / row.sum()
    return hits


def official_means(matrix: np.ndarray, hits: list[np.ndarray | None]) -> dict[str, float | None]:
    """From the 19 x 20 confusion, and each image's `weighted_hits`. The names are Detectron2's."""
    means = {"IoU_sup": _mean_iou(_CATEGORIES, matrix, matrix)}
    if hits and all(x is not None for x in hits):
        weighted = np.sum(np.array(hits), axis=0)
        means["iIoU"] = _mean_iou(_THINGS, weighted, matrix)
        means["iIoU_sup"] = _mean_iou(_CATEGORIES[-2:], weighted, matrix)
    return means


def _mean_iou(groups: list[list[int]], weighted: np.ndarray, matrix: np.ndarray) -> float | None:
    """True pixels count as `weighted`. False ones belong to no instance, and count as they are."""
    scores = []
    for group in groups:
        false = matrix[:, group].sum() - matrix[group][:, group].sum()
        if union := weighted[group].sum() + false:
            scores.append(100 * weighted[group][:, group].sum() / union)
    return float(np.mean(scores)) if scores else None
