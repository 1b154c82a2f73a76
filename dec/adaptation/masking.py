"""Patch masking, for masked image consistency (Hoyer et al., 2023)."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dec.device import upload


def mask_patches(
    images: Tensor, fill: Tensor, patch: int, ratio: float, rngs: Sequence[np.random.Generator]
) -> Tensor:
    """Paint each patch of N x 3 x H x W images in the 3 x 1 x 1 `fill`, with chance `ratio`."""
    size = images.shape[-2:]
    grid = [max(round(side / patch), 1) for side in size]
    dropped = torch.from_numpy(np.stack([rng.random((1, *grid)) < ratio for rng in rngs]))
    holes = F.interpolate(upload(dropped.byte(), images.device), size, mode="nearest")
    return torch.where(holes.bool(), fill, images)
