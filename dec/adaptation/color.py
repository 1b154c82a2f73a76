"""Colour jitter and blur, by the definitions that the published UDA methods train with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)
_SIGMAS = (0.15, 1.15)
_BLUR_RADIUS = 5  # beyond it, the widest Gaussian's weights are below 1e-6


def color_jitter(image: Tensor, amounts: Sequence[float], order: Sequence[int]) -> Tensor:
    """Jitter a 3 x H x W image from 0 to 1.

    `amounts` are an offset of brightness, gains of contrast and saturation, and turns of hue.
    Unlike torchvision's, brightness adds, contrast involves no mean, and saturation is HSV's.
    """
    for operation in order:
        amount = float(amounts[operation])
        if operation == BRIGHTNESS:
            image = (image + amount).clamp_(0, 1)
        elif operation == CONTRAST:
            image = (image * amount).clamp_(0, 1)
        elif operation == SATURATION:
            image = _scale_saturation(image, amount)
        else:
            image = _turn_hue(image, amount)
    return image


def jitter_amounts(strength: float | np.ndarray, rng: np.random.Generator) -> list[float]:
    """Amounts for `color_jitter`, each uniform within its strength of no change."""
    return (np.array([0, 1, 1, 0]) + rng.uniform(-1, 1, 4) * strength).tolist()


def gaussian_blur(image: Tensor, sigma: float) -> Tensor:
    """Blur a C x H x W image, reflecting it at the borders."""
    taps = np.exp(-0.5 * (np.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1) / sigma) ** 2)
    image = F.pad(image, [_BLUR_RADIUS] * 4, mode="reflect")
    for axis in (1, 2):
        length = image.shape[axis] - 2 * _BLUR_RADIUS
        blurred = torch.zeros_like(image.narrow(axis, 0, length))
        for offset, tap in enumerate(taps / taps.sum()):
            if tap > 1e-9:  # smaller ones change nothing, and denormal numbers are slow
                blurred.add_(image.narrow(axis, offset, length), alpha=tap)
        image = blurred
    return image


@dataclass(frozen=True)
class StrongAugmentation:
    """Jitter, then blur. One coin per batch decides each; the amounts are drawn per image."""

    jitter_strength: float = 0.2
    jitter_probability: float = 0.8
    blur_probability: float = 0.5
    shared: bool = False  # the batch shares the order of the jitter and the width of the blur

    def __call__(
        self, images: Tensor, coins: np.random.Generator, rngs: Sequence[np.random.Generator]
    ) -> Tensor:
        """N x 3 x H x W images from 0 to 255, with a generator each, to floats in that range."""
        jitter, blur = coins.random(2) < (self.jitter_probability, self.blur_probability)
        for_all, augmented = _order_and_sigma(coins), []
        for image, rng in zip(images.contiguous() / 255, rngs, strict=True):
            order, sigma = for_all if self.shared else _order_and_sigma(rng)
            if jitter:
                image = color_jitter(image, jitter_amounts(self.jitter_strength, rng), order)
            augmented.append(gaussian_blur(image, sigma) if blur else image)
        return torch.stack(augmented) * 255


def _order_and_sigma(rng: np.random.Generator) -> tuple[list[int], float]:
    return rng.permutation(4).tolist(), rng.uniform(*_SIGMAS)


def _scale_saturation(image: Tensor, gain: float) -> Tensor:
    # With hue and value fixed, each channel's distance from the largest is in proportion to S.
    value = image.amax(dim=0)
    chroma = value - image.amin(dim=0)
    return value - (value - image) * (value / chroma.clamp(min=1e-12)).clamp(max=gain)


def _turn_hue(image: Tensor, turns: float) -> Tensor:
    red, green, blue = image
    value = image.amax(dim=0)
    chroma = value - image.amin(dim=0)
    scaled_hue = torch.where(
        value == red,
        green - blue,
        torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    )
    sixths = scaled_hue / chroma.clamp(min=1e-12) + 6 * turns
    sectors = torch.stack([sixths + 5, sixths + 3, sixths + 1])
    sectors -= 6 * (sectors / 6).floor()
    return value - chroma * torch.minimum(sectors, 4 - sectors).clamp_(0, 1)
