"""The discriminators, and their least-squares loss."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm


def least_squares(verdicts: Sequence[Tensor], wanted: float) -> Tensor:
    """The mean squared error over patches, summed over a discriminator's scales."""
    return torch.stack([(patches.float() - wanted).square().mean() for patches in verdicts]).sum()


class PatchDiscriminator(nn.Module):
    """Judges pictures, or pairs stacked by channel, at scales 1, 1/2, 1/4 and so on."""

    def __init__(self, channels: int, width: int = 64, scales: int = 3) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.Sequential(*_trunk(channels, width), nn.Conv2d(8 * width, 1, 1))
            for _ in range(scales)
        )
        for conv in [module for module in self.modules() if isinstance(module, nn.Conv2d)]:
            spectral_norm(conv)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Per scale, N x 1 x h x w verdicts on N x C x H x W images from -1 to 1."""
        verdicts = []
        for scale in self.scales:
            verdicts.append(scale(images))
            images = F.avg_pool2d(images, 3, stride=2, padding=1, count_include_pad=False)
        return verdicts


class OutputDiscriminator(nn.Sequential):
    """AdaptSegNet's (Tsai et al., 2018): verdicts at stride 32 on N x K x H x W probabilities."""

    def __init__(self, classes: int, width: int = 64) -> None:
        super().__init__(*_trunk(classes, width), nn.Conv2d(8 * width, 1, 4, 2, 1))


def _trunk(channels: int, width: int) -> list[nn.Module]:
    return [
        layer
        for inputs, outputs in pairwise([channels, width, 2 * width, 4 * width, 8 * width])
        for layer in (nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2))
    ]
