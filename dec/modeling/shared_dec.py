"""DEC at the cost of one network: one encoder, and a branch for each category."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor, nn

from dec.division import Category, Division
from dec.errors import DecError
from dec.geometry import Resize
from dec.modeling.assembly import build_head
from dec.modeling.base import best_class
from dec.modeling.fusers import division_of
from dec.modeling.guided_filter import guided_filter
from dec.modeling.losses import cross_entropy
from dec.modeling.segmenter import Segmenter


class Branches(nn.Module):
    """A head per category, fused by their probabilities.

    A class scores its own branch's probability times that of "other category" in all other
    branches. Up to a term that all classes share, the logarithm of this is the class's logit less
    its branch's last. So the fuser has no weights, and each branch can be read back from it.
    """

    class_order: Tensor

    def __init__(self, heads: Sequence[nn.Module], division: Division) -> None:
        super().__init__()
        self.heads: Any = nn.ModuleList(heads)
        members = [m for category in division.categories.values() for m in category.members]
        # As a list, it would be copied to the device in each pass, which waits for it.
        self.register_buffer("class_order", torch.tensor(members).argsort(), persistent=False)

    def layers(self, features: Mapping[str, Tensor]) -> Tensor:
        """N x K x h x w log-odds of each class against its branch's "other category"."""
        odds = []
        for branch, head in enumerate(self.heads):
            own = {name: features.get(f"{name}/{branch}", x) for name, x in features.items()}
            logits = head.layers(own).float()
            odds.append(logits[:, :-1] - logits[:, -1:])
        return torch.cat(odds, dim=1).index_select(1, self.class_order)


@META_ARCH_REGISTRY.register()
class SharedDEC(Segmenter):
    """Each branch has its category's loss. To the trainer it is one segmenter of all classes."""

    lookups: Tensor  # G x 256
    members: Tensor  # the classes, category by category

    @configurable
    def __init__(self, *, division: Division, **segmenter: Any) -> None:
        super().__init__(**segmenter)
        self._categories = division.categories
        lookups = [torch.from_numpy(category.lookup) for category in self._categories.values()]
        self.register_buffer("lookups", torch.stack(lookups), persistent=False)
        self.register_buffer("members", self.head.class_order.argsort(), persistent=False)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:  # type: ignore[override]
        if cfg.MODEL.CATEGORY:
            raise DecError("SharedDEC holds all categories, so MODEL.CATEGORY must be empty.")
        segmenter, division = super().from_config(cfg), division_of(cfg)
        backbone = segmenter["backbone"]
        if blocks := cfg.MODEL.BRANCH_BLOCKS:
            if not hasattr(backbone, "fork"):
                raise DecError("MODEL.BRANCH_BLOCKS needs build_vit_backbone. Others share all.")
            if cfg.MODEL.BACKBONE.FREEZE_AT + blocks > backbone.depth >= blocks:
                raise DecError(
                    "MODEL.BACKBONE.FREEZE_AT reaches into MODEL.BRANCH_BLOCKS. Lower one."
                )
            backbone.fork(len(division.categories), blocks)
        shapes: dict[str, ShapeSpec] = backbone.output_shape()
        heads = [build_head(cfg, shapes, count) for count in division.label_counts]
        return segmenter | {"head": Branches(heads, division), "division": division}

    @property
    def categories(self) -> dict[str, Category]:
        return self._categories

    def branch_logits(self, odds: Tensor) -> list[Tensor]:
        """Each category's ... x L x H x W logits, from ... x K x H x W fused ones."""
        counts = [len(category.members) for category in self.categories.values()]
        return [
            F.pad(odds.index_select(-3, own), (0, 0, 0, 0, 0, 1))
            for own in self.members.split(counts)
        ]

    def loss(self, coarse_logits: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
        own_labels = self.lookups[:, labels.int()]
        losses = [
            cross_entropy(self.upsampled(logits, own.shape[-2:]), own, weights, self.hardest)
            for logits, own in zip(self.branch_logits(coarse_logits), own_labels, strict=True)
        ]
        return torch.stack(losses).sum()

    def merged(self, logits: Tensor, mirrored: Tensor) -> Tensor:
        return (logits + mirrored) / 2  # a mean of probabilities would lose the branches

    def snapped(self, logits: Tensor, images: Tensor, radius: int) -> Tensor:
        return guided_filter(logits, images, radius)

    def predict_with_masks(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> tuple[Tensor, Tensor]:
        def all_masks(odds: Tensor, size: Sequence[int]) -> Tensor:
            return torch.stack([best_class(x, size) for x in [odds, *self.branch_logits(odds)]])

        masks = self.read_out(all_masks, image, size, resize)
        return masks[0], masks[1:]
