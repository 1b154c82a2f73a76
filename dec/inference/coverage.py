"""Choosing the images that together cover most of what a model sees in all of them."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from dec.device import predicting
from dec.geometry import Size
from dec.modeling import Model
from dec.modeling.cpu_kernels import quick_products
from dec.modeling.inheritance import networks_of

_SCALE = 0.5  # of the size that the model predicts at
_MOST_PIXELS = 2**18  # that a network sees of one image
_CELLS, _WIDTH = 600, 128  # at most, in one image's description
_CLUSTERS, _SAMPLES = 300, 20_000
_LABEL_WEIGHT = 10  # in clusters: a small class weighs as much in a mean IoU as a large one
_NEAR_COPY = 0.7  # the share of their cells that two images have in the same clusters


@dataclass
class Cells:
    """An image as a coarse grid of N cells, as each of the model's G networks sees them."""

    features: np.ndarray  # N x C, of length 1
    labels: np.ndarray  # G x N: the likeliest
    doubts: np.ndarray  # G x N: one minus its probability


def describe(model: Model, rgb: np.ndarray) -> Cells:
    """The cells of an H x W x 3 image."""
    image = torch.from_numpy(np.array(rgb)).to(model.device).permute(2, 0, 1)[None]
    features, labels, doubts = [], [], []
    grid: Size | None = None
    for network in networks_of(model):
        with predicting(model.device, mixed=True), quick_products(model.device):
            maps, logits = _look(network, image)
        grid = grid or _shrunk(maps.shape[-2:], (_CELLS / maps[0, 0].numel()) ** 0.5)
        maps, odds = (F.adaptive_avg_pool2d(x, grid)[0] for x in (maps, logits.softmax(1)))
        features.append(F.normalize(maps.flatten(1).T))
        labels.append(odds.argmax(0).flatten())
        doubts.append(1 - odds.amax(0).flatten())
    joined = torch.cat(features, dim=1).cpu()
    # A random projection keeps distances, in a fraction of the memory.
    projection = torch.randn(joined.shape[1], _WIDTH, generator=torch.Generator().manual_seed(0))
    return Cells(
        F.normalize(joined @ projection).numpy(),
        *(torch.stack(x).cpu().numpy() for x in (labels, doubts)),
    )


def cluster_counts(images: Sequence[Cells]) -> np.ndarray:
    """I x K: each image's cells in each cluster. What is rare or doubtful gets more clusters."""
    from sklearn.cluster import KMeans  # slow to import

    features = np.concatenate([x.features for x in images])
    labels, doubts = (np.hstack([getattr(x, key) for x in images]) for key in ("labels", "doubts"))
    rarity = np.stack([np.bincount(row)[row] ** -0.5 for row in labels])
    weights = (rarity * (doubts.astype(np.float64) + 0.1)).sum(axis=0)
    sample = np.random.default_rng(0).choice(len(features), _SAMPLES, p=weights / weights.sum())
    rows, repeats = np.unique(sample, return_counts=True)
    clusters = KMeans(
        min(_CLUSTERS, len(rows)), init="random", n_init=1, max_iter=20, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):  # blank images have too few distinct cells
        clusters.fit(features[rows], sample_weight=repeats)
    return np.stack(
        [np.bincount(clusters.predict(x.features), minlength=clusters.n_clusters) for x in images]
    )


def label_counts(images: Sequence[Cells]) -> np.ndarray:
    """I x L: each image's cells of each label of each network."""
    most = max(int(x.labels.max()) for x in images) + 1
    return np.stack([np.hstack([np.bincount(y, minlength=most) for y in x.labels]) for x in images])


def by_coverage(clusters: np.ndarray, labels: np.ndarray, known: int = 0) -> Iterator[int]:
    """The rows of the two counts after the first `known`, each time the one that adds most.

    Coverage is the sum of log(1 + cells held) over the clusters and the labels. Near copies of
    what is held come last.
    """
    shares, counts = clusters / clusters.sum(axis=1, keepdims=True), np.hstack([clusters, labels])
    weights = np.repeat([1, _LABEL_WEIGHT], [clusters.shape[1], labels.shape[1]])
    held, likeness = np.zeros(counts.shape[1]), np.zeros(len(counts))
    is_free = np.ones(len(counts), bool)
    for turn in range(len(counts)):
        is_new = is_free & (likeness < _NEAR_COPY)
        coverage = np.log1p(held + counts) @ weights
        allowed = np.flatnonzero(is_new if is_new.any() else is_free)
        row = turn if turn < known else int(allowed[coverage[allowed].argmax()])
        is_free[row], held = False, held + counts[row]
        likeness = np.maximum(likeness, np.minimum(shares, shares[row]).sum(axis=1))
        if turn >= known:
            yield row


def _look(network: Any, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The last feature map of a 1 x 3 x H x W image, and its logits."""
    height, width = network.inference.resize(tuple(image.shape[-2:]))
    size = _shrunk((height, width), min(_SCALE, (_MOST_PIXELS / (height * width)) ** 0.5))
    inputs = network.normalize(network.resized(image, tuple(max(side, 32) for side in size)))
    features = network.encode(inputs)
    last = max(name for name in features if "/" not in name)
    return features[last].float(), network.decode(network.head, features, inputs).float()


def _shrunk(size: Sequence[int], factor: float) -> Size:
    height, width = (max(int(side * min(factor, 1)), 1) for side in size)
    return height, width
