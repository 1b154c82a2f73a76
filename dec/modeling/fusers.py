"""Fusers turn G x H x W category masks into one mask."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor, nn

from dec.division import Category, Division
from dec.errors import DecError
from dec.geometry import Resize, Size
from dec.modeling.base import Model, nearest
from dec.modeling.segmenter import Segmenter

MAX_COMBINATIONS = 2**26
_CLAIM_LOGIT = 3.0
_A_FUSER = "a fuser, which reads masks"


def division_of(cfg: CfgNode) -> Division:
    if (division := Division.from_config(cfg)) is None:
        raise DecError(f"{cfg.MODEL.META_ARCHITECTURE} needs DEC.DIVISION or DEC.CATEGORIES.")
    return division


@META_ARCH_REGISTRY.register()
class EnsembleModel(Segmenter):
    """The paper's fuser: a segmenter whose image has one category mask per channel."""

    is_fuser, not_a_predictor = True, _A_FUSER
    first_channels: Tensor  # of each category, in the one-hot input

    @configurable
    def __init__(
        self,
        *,
        division: Division,
        one_hot: bool = False,
        full_size_path: bool = False,
        **segmenter: Any,
    ) -> None:
        super().__init__(**segmenter)
        self.division, self.one_hot = division, one_hot
        firsts = torch.tensor([0, *division.label_counts[:-1]]).cumsum(0)
        self.register_buffer("first_channels", firsts, persistent=False)
        self.full_size_path = _following_claims(division) if full_size_path else None

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:  # type: ignore[override]
        division, one_hot = division_of(cfg), cfg.MODEL.MASK_ENCODING == "one-hot"
        channels = sum(division.label_counts) if one_hot else len(division.categories)
        if cfg.MODEL.FULL_SIZE_PATH and not one_hot:
            raise DecError("MODEL.FULL_SIZE_PATH needs MODEL.MASK_ENCODING one-hot.")
        own = {"division": division, "one_hot": one_hot, "full_size_path": cfg.MODEL.FULL_SIZE_PATH}
        return super().from_config(cfg, channels) | own

    def decode(self, head: Any, features: dict[str, Tensor], inputs: Tensor) -> Tensor:
        logits = super().decode(head, features, inputs)
        if self.full_size_path is None:
            return logits
        return self.upsampled(logits, inputs.shape[-2:]) + self.full_size_path(inputs)

    def normalize(self, images: Tensor) -> Tensor:
        """The network's input for N x G x H x W masks."""
        counts = self.division.label_counts
        masks = images.permute(0, 2, 3, 1)
        if not self.one_hot:
            # The paper divides by the range of the values, which is this on all but empty scenes.
            return (masks / (max(counts) - 1)).contiguous().permute(0, 3, 1, 2)
        channels = masks.long() + self.first_channels
        planes = self.pixel_mean.new_zeros(*masks.shape[:3], sum(counts))
        return planes.scatter_(3, channels, 1.0).permute(0, 3, 1, 2)

    def resized(self, images: Tensor, size: Size) -> Tensor:
        return F.interpolate(images, size, mode="nearest")


def _following_claims(division: Division) -> nn.Conv2d:
    """A table of logits by one-hot label, which starts by believing what each category claims.

    It keeps what is thinner than the head's stride, and leaves the conflicts to the network.
    """
    table = nn.Conv2d(sum(division.label_counts), len(division.classes), 1, bias=False)
    weights = nn.init.zeros_(table.weight).detach().split(division.label_counts, dim=1)
    for own, category in zip(weights, division.categories.values(), strict=True):
        own[category.members, range(len(category.members))] = _CLAIM_LOGIT
    return table


@META_ARCH_REGISTRY.register()
class TableFuser(Model):
    """The yardstick: for each combination of category labels, the class most often right."""

    is_fuser, not_a_predictor = True, _A_FUSER
    table: Tensor

    @configurable
    def __init__(self, *, division: Division) -> None:
        super().__init__(Category.of(division.classes, [], "the division"))
        self.division = division
        if not self.can_fuse(division):
            raise DecError(f"A table holds at most {MAX_COMBINATIONS:,} combinations of labels.")
        combinations = math.prod(division.label_counts)
        self.register_buffer("table", torch.zeros(combinations, dtype=torch.uint8))

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        return {"division": division_of(cfg)}

    @staticmethod
    def can_fuse(division: Division) -> bool:
        return math.prod(division.label_counts) <= MAX_COMBINATIONS

    def combinations(self, masks: Tensor) -> Tensor:
        """Each pixel's row in the table: H x W, from G x H x W masks."""
        rows = torch.zeros_like(masks[..., 0, :, :], dtype=torch.int32)
        for mask, count in zip(masks.unbind(-3), self.division.label_counts, strict=True):
            rows = rows * count + mask
        return rows

    def fit(self, pixels: Mapping[tuple[int, int], float]) -> None:
        """Fill the table from the source's pixel counts by (combination, true class)."""
        rows, truths = np.array(list(pixels)).T
        counts = np.array(list(pixels.values()), np.float64)
        table = self._most_precise_claims(rows, truths, counts)
        order = np.lexsort((truths, -counts, rows))
        seen, winners = np.unique(rows[order], return_index=True)
        table[seen] = truths[order][winners]
        self.table.copy_(torch.from_numpy(table))

    def predict(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> Tensor:
        return nearest(self.table[self.combinations(image)], size or image.shape[-2:])

    def scores(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        classes = torch.arange(len(self.category.labels), device=image.device).view(-1, 1, 1)
        return (self.predict(image) == classes).float()

    def _most_precise_claims(
        self, rows: np.ndarray, truths: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """A table for combinations that the source never shows.

        Of the classes that the categories claim, it takes the one whose claims were most often
        right. Where none is claimed, it takes the commonest class.
        """
        categories = list(self.division.categories.values())
        precision = np.zeros(len(self.division.classes))
        all_labels = np.unravel_index(rows, self.division.label_counts)
        for category, labels in zip(categories, all_labels, strict=True):
            for label, member in enumerate(category.members):
                claimed = counts * (labels == label)
                precision[member] = claimed[truths == member].sum() / (claimed.sum() or 1)
        by_precision = np.argsort(precision, kind="stable")
        ranks = np.argsort(by_precision) + 1  # 0 is left for "other category"
        claims = [np.append(ranks[list(c.members)], 0).astype(np.uint8) for c in categories]
        classes = np.append(np.bincount(truths, counts).argmax(), by_precision).astype(np.uint8)
        return classes[reduce(np.maximum.outer, claims).ravel()]
