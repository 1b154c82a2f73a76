"""An image beside its masks, as the page shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dec.classes import IGNORE, Classes, Color
from dec.data.media.provenance import encode_image
from dec.data.records import Record, read_record_image
from dec.division import Category
from dec.geometry import resize
from dec.report.curves import data_url

SHOWN = 3  # images of each kind
_CHANGES = Classes(
    ("the same", "now right", "now wrong", "changed"),
    ((238, 240, 244), (0, 114, 178), (213, 94, 0), (90, 98, 112)),  # told apart if colour-blind
)
_VOID = {"not labelled": (0, 0, 0)}


@dataclass
class Panel:
    caption: str
    image: str  # a data URL


@dataclass
class Sample:
    name: str
    share: float  # what it was chosen by, from 0 to 1
    panels: list[Panel]
    legend: dict[str, Color]  # of what its panels hold, and no more

    @classmethod
    def of(
        cls, record: Record, share: float, classes: Classes, masks: Mapping[str, np.ndarray]
    ) -> "Sample":
        """With a panel for the image, and for each of the h x w masks by caption."""
        height, width = next(iter(masks.values())).shape
        image = encode_image(resize(read_record_image(record), (height, width)), ".jpg")
        sample = cls(record["image_id"], share, [Panel("image", data_url("image/jpeg", image))], {})
        for caption, mask in masks.items():
            sample.add(caption, classes, mask)
        return sample

    def add(self, caption: str, labels: Classes, mask: np.ndarray) -> None:
        painted = data_url("image/png", encode_image(labels.paint(mask), ".png"))
        self.panels.append(Panel(caption, painted))
        for label in np.unique(mask).tolist():
            self.legend |= _VOID if label == IGNORE else {labels.names[label]: labels.colors[label]}

    def add_categories(
        self, categories: Mapping[str, Category], masks: Sequence[np.ndarray]
    ) -> None:
        for (name, category), mask in zip(categories.items(), masks, strict=True):
            self.add(name, category.labels, mask)

    def add_changes(self, before: np.ndarray, after: np.ndarray, truth: np.ndarray | None) -> None:
        is_right = (False, False) if truth is None else (after == truth, before == truth)
        changes = np.select([before == after, *map(np.asarray, is_right)], [0, 1, 2], 3)
        self.add("changes", _CHANGES, changes.astype(np.uint8))


def lowest(values: np.ndarray, count: int = SHOWN) -> list[int]:
    """The indices of the lowest values that are not NaN, the lowest first."""
    return np.argsort(values, kind="stable")[: min(count, np.isfinite(values).sum())].tolist()


def two_ends(values: np.ndarray) -> tuple[list[int], list[int]]:
    """The indices of the highest values and of the lowest, each from its end. None is in both."""
    order = lowest(values, len(values))
    best = order[: min(SHOWN, len(order) // 2)]
    return order[len(best) :][::-1][:SHOWN], best
