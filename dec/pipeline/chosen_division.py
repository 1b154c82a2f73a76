"""`DEC.DIVISION auto`: a division of any classes, from their sizes and shapes in the sources."""

import cv2
import numpy as np
from detectron2.config import CfgNode

from dec.classes import CITYSCAPES, Classes
from dec.config.nodes import changed
from dec.data.pool import Pool
from dec.division import Division
from dec.pipeline.pools import PoolCache
from dec.utils.console import say
from dec.utils.threads import threaded_map

_MOST_LABELS = 40
_LONGEST_SIDE = 1024  # larger labels are thinned out first
_LARGE = 0.05  # of an image, that a typical region of the class covers
_THIN = 20  # a typical region's length over its width


def with_division(cfg: CfgNode, data: PoolCache) -> CfgNode:
    """With a concrete division in place of "auto"."""
    if cfg.DEC.DIVISION != "auto" or cfg.DEC.CATEGORIES:
        return cfg
    groups = chosen_categories(cfg, data.sources(cfg))
    say("Division: " + "; ".join(f"{name} ({', '.join(x)})" for name, x in groups.items()) + ".")
    return changed(cfg, {"DEC.DIVISION": "", "DEC.CATEGORIES": groups})


def chosen_categories(cfg: CfgNode, sources: Pool) -> dict[str, list[str]]:
    """The paper's division of Cityscapes' classes. Others become large, thin and small ones."""
    names = np.array(Classes.from_config(cfg).names)
    if tuple(names) == CITYSCAPES.names:
        return {
            x: c.member_names for x, c in Division.named(CITYSCAPES, "B+V+H+T").categories.items()
        }
    sizes, elongations = _typical_regions(sources, len(names)).T
    kinds = np.select([sizes >= _LARGE, elongations >= _THIN], ["large", "thin"], "small")
    if len(set(kinds)) == 1:  # a division needs two categories
        ranks = sizes.argsort(kind="stable").argsort()
        kinds = np.where(ranks < len(names) // 2, "small", "large")
    groups = {kind: names[kinds == kind].tolist() for kind in ("large", "small", "thin")}
    return {kind: members for kind, members in groups.items() if members}


def _typical_regions(sources: Pool, classes: int) -> np.ndarray:
    """K x 2: the size and the elongation of the region that a class's median pixel lies in."""
    spread = np.linspace(0, len(sources) - 1, _MOST_LABELS).astype(int)
    chosen = np.union1d(spread, sources.class_pixels.argmax(axis=0))  # so that rare ones are seen
    regions = np.concatenate(
        list(threaded_map(lambda index: _regions(sources.read_label(index), classes), chosen))
    )
    typical = np.zeros((classes, 2))
    for value in np.unique(regions[:, 0]).astype(int):
        own = regions[regions[:, 0] == value, 1:]
        typical[value] = [_weighted_median(column, own[:, 0]) for column in own.T]
    return typical


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """`np.quantile` takes weights only from NumPy 2."""
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[np.searchsorted(totals, totals[-1] / 2)]])


def _regions(label: np.ndarray, classes: int) -> np.ndarray:
    """R x 3: the class, the share of the image and the elongation of each connected region."""
    step = -(-max(label.shape) // _LONGEST_SIDE)
    label, rows = label[::step, ::step], [np.empty((0, 3))]
    for value in np.unique(label[label < classes]):
        mask = np.pad(label == value, 1).view(np.uint8)
        regions = cv2.connectedComponents(mask)[1].ravel().astype(np.intp)
        depths = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).ravel()
        areas = np.bincount(regions)[1:]
        # In a stripe of width w, a pixel's mean distance to the outside is about (w + 3) / 4.
        widths = 4 * np.bincount(regions, depths)[1:] / areas - 3
        rows.append(np.stack([areas * 0 + value, areas / label.size, areas / widths**2], axis=1))
    return np.concatenate(rows)
