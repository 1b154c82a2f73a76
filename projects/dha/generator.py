"""The exemplar-guided generator: TGCF-DA's (Choi et al., 2019), with MUNIT's sizes."""

from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor, nn

from dec.division import Category
from dec.modeling import Model

_STYLE_DIM, _MLP_DIM = 8, 256


@META_ARCH_REGISTRY.register()
class Generator(Model):
    """`translate` keeps the content of one image, and takes the style of another."""

    is_trainable = True
    not_a_predictor = "DHA's generator, which repaints images"
    blocks: Any

    @configurable
    def __init__(
        self, *, category: Category, width: int = 64, blocks: int = 4, residual: bool = False
    ) -> None:
        super().__init__(category)
        self.residual, wide = residual, 4 * width
        self.content = nn.Sequential(
            *_stack([3, width], 7, 1, nn.InstanceNorm2d),
            *_stack([width, 2 * width, wide], 4, 2, nn.InstanceNorm2d),
            *(_Block(wide) for _ in range(blocks)),
        )
        self.style = nn.Sequential(
            *_stack([3, width], 7, 1),
            *_stack([width, 2 * width, wide, wide, wide], 4, 2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(wide, _STYLE_DIM),
            *(nn.Linear(_STYLE_DIM, _MLP_DIM), nn.ReLU(), nn.Linear(_MLP_DIM, _MLP_DIM), nn.ReLU()),
        )
        self.modulation = nn.Linear(_MLP_DIM, blocks * 4 * wide)
        self.blocks = nn.ModuleList(_Block(wide) for _ in range(blocks))
        self.decoder = nn.Sequential()
        for widths in pairwise([wide, 2 * width, width]):
            self.decoder.extend([nn.Upsample(scale_factor=2), *_stack(widths, 5, 1, _layer_norm)])
        self.output = _conv(width, 3, 7)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer is not self.modulation:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        if residual:
            self.tone = nn.Linear(_MLP_DIM, 6)  # a gain and a shift for each colour
            for parameter in (self.output.weight, *self.tone.parameters()):
                nn.init.zeros_(parameter)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        settings = cfg.MODEL.GENERATOR
        return {
            "category": Category.from_config(cfg),
            "width": settings.WIDTH,
            "blocks": settings.BLOCKS,
            "residual": settings.RESIDUAL,
        }

    def translate(self, images: Tensor, exemplars: Tensor) -> Tensor:
        """N x 3 x H x W images in the styles of N x 3 x h x w exemplars, all from 0 to 255."""
        inputs, (height, width) = centred(images), images.shape[-2:]
        maps = self.content(F.pad(inputs, (0, -width % 4, 0, -height % 4), mode="replicate"))
        style = self.style(centred(exemplars))
        parts = self.modulation(style).chunk(len(self.blocks), dim=1)
        for block, part in zip(self.blocks, parts, strict=True):
            maps = block(maps, part)
        output = self.output(self.decoder(maps))[..., :height, :width].float()
        if self.residual:
            gain, shift = self.tone(style).float()[..., None, None].chunk(2, dim=1)
            output = output + shift + (1 + gain) * (0.98 * inputs).atanh()  # finite at black
        return (output.tanh() + 1) * 127.5


def centred(images: Tensor) -> Tensor:
    """From -1 to 1, for N x C x H x W images from 0 to 255."""
    return images.contiguous(memory_format=torch.channels_last) / 127.5 - 1


class _Block(nn.Module):
    """A residual block. A style of N x 4C makes its two instance norms adaptive."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width, 3), _conv(width, width, 3)
        self.norm = nn.InstanceNorm2d(width)

    def forward(self, maps: Tensor, style: Tensor | None = None) -> Tensor:
        gain1, shift1, gain2, shift2 = (
            [0] * 4 if style is None else style[..., None, None].chunk(4, 1)
        )
        hidden = F.relu(self.norm(self.first(maps)) * (1 + gain1) + shift1)
        return maps + self.norm(self.second(hidden)) * (1 + gain2) + shift2


def _conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, padding_mode="reflect")


def _stack(widths: Any, size: int, stride: int, norm: Any = nn.Identity) -> list[nn.Module]:
    """A convolution, a norm and a ReLU from each width to the next."""
    return [
        layer
        for inputs, outputs in pairwise(widths)
        for layer in (_conv(inputs, outputs, size, stride), norm(outputs), nn.ReLU())
    ]


def _layer_norm(width: int) -> nn.Module:
    return nn.GroupNorm(1, width)
