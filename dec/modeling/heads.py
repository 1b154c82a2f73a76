"""Heads beyond Detectron2's own. `layers(features)` gives N x K x h x w logits.

As in Detectron2's heads, the layers with an output per class are named `predictor`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import Conv2d, ShapeSpec, get_norm
from detectron2.modeling import SEM_SEG_HEADS_REGISTRY
from torch import Tensor, nn

from dec.modeling.base import bilinear
from dec.modeling.cpu_convolutions import DilatedDepthwise, Winograd

Shapes = Mapping[str, ShapeSpec]
Features = Mapping[str, Tensor]


class _EmbeddingHead(nn.Module):
    """Embeds each feature map linearly, fuses them at the finest stride, and classifies."""

    def __init__(
        self, input_shape: Shapes, num_classes: int, embed_dim: int, channels: int, dropout: float
    ) -> None:
        super().__init__()
        self.in_features = sorted(input_shape, key=lambda name: input_shape[name].stride)
        self.embeddings = nn.ModuleList(
            nn.Linear(input_shape[name].channels, embed_dim) for name in self.in_features
        )
        self.dropout = nn.Dropout2d(dropout)
        self.predictor = _classifier(channels, num_classes)

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: Shapes) -> dict[str, Any]:
        head = cfg.MODEL.SEM_SEG_HEAD
        return _inputs_and_classes(head, input_shape) | {
            "embed_dim": head.EMBED_DIM,
            "channels": head.CONVS_DIM,
            "norm": head.NORM,
            "dropout": head.DROPOUT,
        }

    def layers(self, features: Features) -> Tensor:
        embedded = [
            embedding(features[name].permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            for name, embedding in zip(self.in_features, self.embeddings, strict=True)
        ]
        return self.predictor(self.dropout(self.fuse(embedded)))

    def fuse(self, embedded: list[Tensor]) -> Tensor:
        raise NotImplementedError


@SEM_SEG_HEADS_REGISTRY.register()
class SegFormerHead(_EmbeddingHead):
    """Fuses by one 1x1 convolution (Xie et al., 2021). It is also HRDA's scale attention."""

    @configurable
    def __init__(
        self,
        input_shape: Shapes,
        *,
        num_classes: int,
        embed_dim: int = 768,
        channels: int = 768,
        norm: str = "BN",
        dropout: float = 0.1,
    ) -> None:
        super().__init__(input_shape, num_classes, embed_dim, channels, dropout)
        self.fusion = _conv_norm_relu(embed_dim * len(input_shape), channels, 1, norm)

    def fuse(self, embedded: list[Tensor]) -> Tensor:
        return _pointwise_on_stack(self.fusion, embedded)


@SEM_SEG_HEADS_REGISTRY.register()
class DAFormerHead(_EmbeddingHead):
    """Fuses by parallel dilated, separable convolutions (Hoyer et al., 2022)."""

    @configurable
    def __init__(
        self,
        input_shape: Shapes,
        *,
        num_classes: int,
        embed_dim: int = 256,
        channels: int = 256,
        dilations: Sequence[int] = (6, 12, 18),
        norm: str = "BN",
        dropout: float = 0.1,
    ) -> None:
        super().__init__(input_shape, num_classes, embed_dim, channels, dropout)
        width = embed_dim * len(input_shape)
        self.branches = nn.ModuleList([_conv_norm_relu(width, channels, 1, norm)])
        for dilation in dilations:
            depthwise = _conv_norm_relu(width, width, 3, norm, dilation, groups=width)
            self.branches.append(
                nn.Sequential(depthwise, _conv_norm_relu(width, channels, 1, norm))
            )
        self.bottleneck = _conv_norm_relu(len(self.branches) * channels, channels, 3, norm)

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: Shapes) -> dict[str, Any]:
        dilations = cfg.MODEL.SEM_SEG_HEAD.ASPP_DILATIONS
        return super().from_config(cfg, input_shape) | {"dilations": dilations}

    def fuse(self, embedded: list[Tensor]) -> Tensor:
        finest, *coarser = embedded
        enlarged = (_with_dense_gradient(bilinear(maps, finest.shape[-2:])) for maps in coarser)
        stacked = torch.cat([finest, *enlarged], dim=1)
        pointwise, *dilated = self.branches
        fused = [_pointwise_on_stack(pointwise, embedded), *(branch(stacked) for branch in dilated)]
        return self.bottleneck(torch.cat(fused, dim=1))


@SEM_SEG_HEADS_REGISTRY.register()
class DeepLabV2Head(nn.Module):
    """The sum of dilated 3x3 classifiers on one feature map (Chen et al., 2018)."""

    @configurable
    def __init__(
        self, input_shape: Shapes, *, num_classes: int, dilations: Sequence[int] = (6, 12)
    ) -> None:
        super().__init__()
        assert len(input_shape) == 1, "DeepLabV2Head takes one item in IN_FEATURES"
        [(self.feature, shape)] = input_shape.items()
        self.predictor = nn.ModuleList(
            _classifier(shape.channels, num_classes, 3, dilation) for dilation in dilations
        )

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: Shapes) -> dict[str, Any]:
        head = cfg.MODEL.SEM_SEG_HEAD
        return _inputs_and_classes(head, input_shape) | {"dilations": head.ASPP_DILATIONS}

    def layers(self, features: Features) -> Tensor:
        first, *others = (branch(features[self.feature]) for branch in self.predictor)
        return sum(others, start=first)


@SEM_SEG_HEADS_REGISTRY.register()
class VFMHead(nn.Module):
    """VFM-UDA's decoder (Englert et al., 2024): it enlarges a ViT's tokens four times."""

    @configurable
    def __init__(self, input_shape: Shapes, *, num_classes: int, channels: int) -> None:
        """As published, `channels` is a quarter of the encoder's, and there is one input."""
        super().__init__()
        strides = {shape.stride for shape in input_shape.values()}
        assert len(strides) == 1, "VFMHead takes IN_FEATURES of one stride"
        self.in_features = list(input_shape)
        inputs = sum(shape.channels for shape in input_shape.values())
        self.decoder = nn.Sequential(
            nn.ConvTranspose2d(inputs, 2 * channels, 2, stride=2, bias=False),
            _ChannelNorm(2 * channels),
            nn.GELU(),
            nn.ConvTranspose2d(2 * channels, channels, 2, stride=2, bias=False),
            _ChannelNorm(channels),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            _ChannelNorm(channels),
        )
        self.predictor = nn.Conv2d(channels, num_classes, 1, bias=False)
        nn.init.normal_(self.predictor.weight, std=0.1)

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: Shapes) -> dict[str, Any]:
        head = cfg.MODEL.SEM_SEG_HEAD
        return _inputs_and_classes(head, input_shape) | {"channels": head.CONVS_DIM}

    def layers(self, features: Features) -> Tensor:
        return self.predictor(self.decoder(torch.cat([features[x] for x in self.in_features], 1)))


class _ChannelNorm(nn.LayerNorm):
    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _with_dense_gradient(maps: Tensor) -> Tensor:
    """The same maps. Upsampling's backward pass is slow on a slice of channels, as `cat` gives."""
    if not maps.requires_grad:
        return maps
    pixels = maps.permute(0, 2, 3, 1)
    return pixels.flatten().view_as(pixels).permute(0, 3, 1, 2)


def _pointwise_on_stack(conv: Any, embedded: list[Tensor]) -> Tensor:
    """A 1x1 `_conv_norm_relu` of the maps, upsampled to the first and stacked.

    The convolution commutes with upsampling, so each map takes its part while still small.
    """
    parts = zip(embedded, conv.weight.chunk(len(embedded), dim=1), strict=True)
    fused, *coarser = (F.conv2d(maps, weight) for maps, weight in parts)
    for maps in coarser:
        fused = fused + bilinear(maps, fused.shape[-2:])
    return F.relu(conv.norm(fused))


def _inputs_and_classes(head: CfgNode, input_shape: Shapes) -> dict[str, Any]:
    return {
        "input_shape": {name: input_shape[name] for name in head.IN_FEATURES},
        "num_classes": head.NUM_CLASSES,
    }


def _conv_norm_relu(
    inputs: int, outputs: int, size: int, norm: str, dilation: int = 1, groups: int = 1
) -> Conv2d:
    conv = (DilatedDepthwise if groups > 1 else Winograd if size == 3 else Conv2d)(
        inputs,
        outputs,
        size,
        padding=dilation * (size // 2),
        dilation=dilation,
        groups=groups,
        bias=False,
        norm=get_norm(norm, outputs),
        activation=F.relu_,
    )
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _classifier(inputs: int, classes: int, size: int = 1, dilation: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, classes, size, padding=dilation * (size // 2), dilation=dilation)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.zeros_(conv.bias)  # type: ignore[arg-type]
    return conv
