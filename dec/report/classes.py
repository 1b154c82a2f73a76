"""Which classes go wrong, and which ones the sources or the target are without."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from detectron2.config import CfgNode

from dec.classes import Classes
from dec.data.pool import labelled_surveys
from dec.division import Category
from dec.errors import DecError
from dec.evaluation.scored_images import ScoredImages, class_counts, class_ious
from dec.report.inspection import Inspection
from dec.report.samples import lowest

_WORST = 5
_MOST_IN_A_MATRIX = 20  # more do not fit on a phone
_SMALLEST_MIX_UP = 5  # percent
_ABSENT = 1e-4  # of the predicted pixels
_COMMON = 1e-3  # of the predicted pixels; a rarer class comes and goes by chance
_SHRUNKEN = 0.5  # of a class's earlier pixels


@dataclass
class WeakClass:
    """In percent."""

    name: str
    iou: float
    precision: float | None  # None if it is never predicted
    recall: float
    taken_for: dict[str, float]  # the shares of its true pixels, by what they were predicted as
    found_on: dict[str, float]  # the shares of its predicted pixels, by what they truly are


@dataclass
class Matrix:
    columns: list[str]
    rows: dict[str, list[tuple[int, int]]]  # by true class: pixels, and percent of the class's
    left_out: int  # classes with fewer errors


def unlearnt_classes(model: CfgNode, run: CfgNode) -> list[str] | None:
    """Those of a model's classes that no label of its training had. None if that is not known."""
    if not (learnt := set(model.MODEL.SOURCE_CLASSES)):
        return None
    try:
        for found in labelled_surveys(run):
            learnt |= set(compress(Classes.from_config(run).names, found.class_pixels.any(axis=0)))
    except DecError:
        return None
    return [name for name in Category.from_config(model).member_names if name not in learnt]


def worst_classes(scored: ScoredImages, unlearnt: Sequence[str]) -> list[WeakClass]:
    """Of those that the set has and that the model could learn; no more than half of them."""
    hits, true, predicted = counts = class_counts(scored.confusion)
    is_judged = (true > 0) & ~np.isin(scored.titles, unlearnt)
    ious = np.where(is_judged, class_ious(counts), np.nan)

    def mix_ups(own: int, pixels: np.ndarray, total: int) -> dict[str, float]:
        shares = 100 * pixels[: len(scored.titles)] / max(total, 1)
        others = [x for x in lowest(-shares) if x != own and shares[x] >= _SMALLEST_MIX_UP]
        return {scored.titles[other]: float(shares[other]) for other in others[:2]}

    return [
        WeakClass(
            scored.titles[index],
            float(ious[index]),
            float(100 * hits[index] / predicted[index]) if predicted[index] else None,
            float(100 * hits[index] / true[index]),
            mix_ups(index, scored.confusion[index], true[index]),
            mix_ups(index, scored.confusion[:, index], predicted[index]),
        )
        for index in lowest(ious, min(_WORST, -(-is_judged.sum() // 2)))
    ]


def confusion_matrix(scored: ScoredImages) -> Matrix:
    """Of the classes that are true or predicted; if they are many, of those with most errors."""
    hits, true, predicted = class_counts(scored.confusion)
    errors = np.where(true + predicted > 0, true + predicted - 2 * hits, np.nan)
    shown = sorted(lowest(-errors, _MOST_IN_A_MATRIX))
    return Matrix(
        [scored.titles[index] for index in shown],
        {
            scored.titles[row]: [
                (pixels, round(100 * pixels / true[row]))
                for pixels in scored.confusion[row, shown].tolist()
            ]
            for row in shown
            if true[row]
        },
        np.isfinite(errors).sum() - len(shown),
    )


def absent_classes(found: Inspection, row: str, pseudo_shares: dict[str, float]) -> list[str]:
    """Those without a true pixel; without labels, those that are all but never predicted.

    `pseudo_shares` are from the end of training, which saw more of the target than the report.
    """
    if scored := found.scored.get(row):
        true = scored.confusion.sum(axis=1)
        return [
            name
            for index, name in enumerate(scored.titles)
            if scored.in_mean[index] and not true[index]
        ]
    return [x for x, share in found.shares.items() if max(share, pseudo_shares.get(x, 0)) < _ABSENT]


def shrunken_classes(found: Inspection, before: str, after: str) -> list[str]:
    """Without labels, those that one model predicts far less of than the one before it."""
    earlier, later = (found.agreements[row][:, 1].sum(axis=0) for row in (before, after))
    has_shrunk = (earlier > _COMMON * earlier.sum()) & (later < _SHRUNKEN * earlier)
    return list(compress(found.shares, has_shrunk))
