"""HRDA (Hoyer et al., 2022): one network at two scales, fused by a learned attention."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor, nn

from dec.errors import DecError
from dec.geometry import Size
from dec.modeling.assembly import with_derived_settings
from dec.modeling.base import bilinear, is_same
from dec.modeling.heads import DeepLabV2Head, SegFormerHead
from dec.modeling.segmenter import FeatureLoss, Segmenter, batch_norms, feature_terms
from dec.modeling.windows import Box, Windows

_OFFSET_STEP = 8  # of a training detail crop


@META_ARCH_REGISTRY.register()
class HRDA(Segmenter):
    """The context is the whole input at half size; details are crops of it at full size."""

    attention: Any

    @configurable
    def __init__(
        self,
        *,
        attention: nn.Module,
        stride: int,
        detail_size: Size = (512, 512),
        detail_weight: float = 0.1,
        **segmenter: Any,
    ) -> None:
        """`stride` is that of the head's logits."""
        super().__init__(**segmenter)
        if any(side % (2 * stride) for side in detail_size):
            raise DecError(f"MODEL.HRDA.DETAIL_SIZE must be a multiple of {2 * stride}.")
        self.attention, self.stride = attention, stride
        self.detail_size, self.detail_weight = detail_size, detail_weight
        # Then each scale has statistics of its own, and needs its own call of the encoder.
        self._has_batch_norm = bool(batch_norms(self.backbone)) and not self.freeze_norm

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:  # type: ignore[override]
        cfg = with_derived_settings(cfg)
        segmenter, head, hrda = super().from_config(cfg), cfg.MODEL.SEM_SEG_HEAD, cfg.MODEL.HRDA
        shapes = {name: segmenter["backbone"].output_shape()[name] for name in head.IN_FEATURES}
        classes = len(segmenter["category"].labels)
        attention: nn.Module
        if isinstance(segmenter["head"], DeepLabV2Head):
            attention = DeepLabV2Head(shapes, num_classes=classes, dilations=head.ASPP_DILATIONS)
        else:
            attention = SegFormerHead(
                shapes,
                num_classes=classes,
                embed_dim=hrda.ATTENTION_DIM,
                channels=hrda.ATTENTION_DIM,
                norm=head.NORM,
                dropout=head.DROPOUT,
            )
        return segmenter | {
            "attention": attention,
            "stride": min(shape.stride for shape in shapes.values()),
            "detail_size": tuple(hrda.DETAIL_SIZE),
            "detail_weight": hrda.DETAIL_WEIGHT,
        }

    def normalize(self, images: Tensor) -> Tensor:
        """Also pads, so that the two scales' logits line up at any input size."""
        height, width = (-side % (2 * self.stride) for side in images.shape[-2:])
        return F.pad(super().normalize(images), (0, width, 0, height))

    def encoder_input(self, images: Tensor) -> Tensor:
        return _halved(self.normalize(images))

    def both_scales(
        self, inputs: Tensor, crops: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """The context's logits and attention, the crops' logits, and the context's features."""
        halved, crops = _halved(inputs), crops.contiguous(memory_format=torch.channels_last)
        if self._has_batch_norm or not is_same(halved.shape[-2:], crops.shape[-2:]):
            features, of_crops = self.encode(halved), self.encode(crops)
        else:  # the same result from half the operators
            both = self.encode(torch.cat([halved, crops]))
            pairs = {name: x.split([len(halved), len(crops)]) for name, x in both.items()}
            features, of_crops = ({name: x[i] for name, x in pairs.items()} for i in (0, 1))
        context, attention = (
            self._decoded(x, features, halved) for x in (self.head, self.attention)
        )
        return context, attention.sigmoid(), self._decoded(self.head, of_crops, crops), features

    def _decoded(self, head: Any, features: dict[str, Tensor], inputs: Tensor) -> Tensor:
        logits = self.decode(head, features, inputs).float()
        return bilinear(logits, [side // self.stride for side in inputs.shape[-2:]])

    def coarse_logits(self, images: Tensor) -> Tensor:
        inputs = self.normalize(images)
        size, detail = (
            [x // self.stride for x in s] for s in (inputs.shape[-2:], self.detail_size)
        )
        windows = Windows.sliding(size, detail, [side // 2 for side in detail], self.stride)
        # All windows form one batch, which fixes the teacher's batch-norm statistics.
        context, attention, details, _ = self.both_scales(inputs, windows.cut(inputs))
        return _fuse(context, attention, windows.join(details))

    def training_logits(self, inputs: Tensor, box: Box) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """For one detail box: the fused and the detail logits, and the context's features."""
        context, attention, detail, features = self.both_scales(inputs, box.of(inputs))
        inside = attention.new_zeros(attention.shape[-2:])
        (box // (2 * self.stride)).of(inside).fill_(1)
        cells, height, width = box // self.stride, *(2 * side for side in context.shape[-2:])
        canvas = F.pad(detail, (cells.left, width - cells.right, cells.top, height - cells.bottom))
        return _fuse(context, attention * inside, canvas), detail, features

    def losses(
        self,
        images: Tensor,
        labels: Tensor,
        weights: Tensor | None = None,
        feature_losses: Sequence[FeatureLoss] = (),
        box: Box | None = None,
    ) -> dict[str, Tensor]:
        """Without a `box`, it draws one that the batch shares."""
        inputs = self.normalize(images)
        box = box or self.random_box(inputs.shape[-2:])
        fused, detail, features = self.training_logits(inputs, box)
        fused_loss = self.loss(fused, labels, weights)
        # Copies, so that compiled code sees one layout wherever the box lies.
        detail_weights = None if weights is None else box.of(weights).contiguous()
        detail_loss = self.loss(detail, box.of(labels).contiguous(), detail_weights)
        return {
            "loss": (1 - self.detail_weight) * fused_loss,
            "loss_detail": self.detail_weight * detail_loss,
            **feature_terms(feature_losses, features, images, labels),
        }

    def random_box(self, size: Sequence[int]) -> Box:
        step, edges = max(_OFFSET_STEP, self.stride), []
        for side, length in zip(size, self.detail_size, strict=True):
            start = step * torch.randint(max((side - length + 1) // step, 1), (1,)).tolist()[0]
            edges += [start, min(start + length, side)]
        return Box(*edges)

    def upsampled(self, coarse_logits: Tensor, size: Sequence[int]) -> Tensor:
        """Logits at the input's resolution, without the padding."""
        padded = [side * self.stride for side in coarse_logits.shape[-2:]]
        return super().upsampled(coarse_logits, padded)[..., : size[0], : size[1]]


def _halved(inputs: Tensor) -> Tensor:
    return bilinear(inputs, [side // 2 for side in inputs.shape[-2:]])


def _fuse(context: Tensor, attention: Tensor, details: Tensor) -> Tensor:
    size = details.shape[-2:]
    return bilinear((1 - attention) * context, size) + bilinear(attention, size) * details
