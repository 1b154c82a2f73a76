"""The discriminators, and their least-squares loss."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_SLOPE = 0.2


def least_squares(verdicts: Sequence[Tensor], wanted: float) -> Tensor:
    """The mean squared error over patches, summed over a discriminator's scales."""
    return torch.stack([(patches.float() - wanted).square().mean() for patches in verdicts]).sum()


class ImageDiscriminator(nn.Module):
    """MUNIT's: it judges patches at scales 1, 1/2, 1/4 and so on. Images are from -1 to 1."""

    def __init__(self, width: int = 64, scales: int = 3) -> None:
        super().__init__()
        self.trunks = nn.ModuleList(nn.Sequential(*_trunk(3, width)) for _ in range(scales))
        self.verdicts = nn.ModuleList(nn.Conv2d(8 * width, 1, 1) for _ in range(scales))

    def features(self, images: Tensor) -> Iterator[Tensor]:
        for trunk in self.trunks:
            yield trunk(images)
            images = F.avg_pool2d(images, 3, stride=2, padding=1, count_include_pad=False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Per scale, N x 1 x h x w verdicts on N x 3 x H x W images."""
        return [judge(x) for judge, x in zip(self.verdicts, self.features(images), strict=True)]


class PairDiscriminator(nn.Module):
    """Whether each patch of an image has the style of an exemplar.

    The exemplar sets the weights of the last layer (Miyato and Koyama, 2018). Given the two
    stacked by channel, a discriminator is slow to learn to compare them.
    """

    def __init__(self, width: int = 64, scales: int = 3) -> None:
        super().__init__()
        self.patches = ImageDiscriminator(width, scales)
        self.exemplar = nn.Sequential(
            *_trunk(3, width), nn.AdaptiveAvgPool2d(1), nn.Conv2d(8 * width, scales * 8 * width, 1)
        )
        # From PyTorch's small first weights, the product of the two sides has next to no gradient.
        for layer in [*self.exemplar, *self.patches.trunks.modules()]:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, a=_SLOPE)

    def forward(self, exemplars: Tensor, *batches: Tensor) -> list[list[Tensor]]:
        """For each batch of N images, its verdicts per scale against the N exemplars."""
        weights = self.exemplar(exemplars).chunk(len(self.patches.trunks), dim=1)
        return [
            [
                judge(maps) + (maps * own).sum(dim=1, keepdim=True) / maps.shape[1] ** 0.5
                for judge, maps, own in zip(
                    self.patches.verdicts, self.patches.features(images), weights, strict=True
                )
            ]
            for images in batches
        ]


class OutputDiscriminator(nn.Sequential):
    """AdaptSegNet's (Tsai et al., 2018): verdicts at stride 32 on N x K x H x W probabilities."""

    def __init__(self, classes: int, width: int = 64) -> None:
        super().__init__(*_trunk(classes, width), nn.Conv2d(8 * width, 1, 4, 2, 1))


def _trunk(channels: int, width: int) -> list[nn.Module]:
    return [
        layer
        for inputs, outputs in pairwise([channels, width, 2 * width, 4 * width, 8 * width])
        for layer in (nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(_SLOPE))
    ]
