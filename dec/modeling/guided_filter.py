"""The fast guided filter (He and Sun, 2015), which moves a map's borders onto an image's edges."""

import torch.nn.functional as F
from torch import Tensor

from dec.modeling.base import bilinear

_FLAT = 1e-3  # a variance of grey, from 0 to 1, below which the image has no edge


def guided_filter(maps: Tensor, images: Tensor, radius: int) -> Tensor:
    """N x K x H x W maps, made locally linear in the grey of N x 3 x H x W images from 0 to 255."""
    size, grey = maps.shape[-2:], images.mean(dim=1, keepdim=True) / 255
    half, reach = [-(-side // 2) for side in size], -(-radius // 2)

    def mean(x: Tensor) -> Tensor:
        x = F.avg_pool2d(x, (2 * reach + 1, 1), 1, (reach, 0), count_include_pad=False)
        return F.avg_pool2d(x, (1, 2 * reach + 1), 1, (0, reach), count_include_pad=False)

    guide, maps = bilinear(grey, half), bilinear(maps, half)
    mean_guide, mean_maps = mean(guide), mean(maps)
    variance = mean(guide * guide) - mean_guide * mean_guide
    gain = (mean(guide * maps) - mean_guide * mean_maps) / (variance + _FLAT)
    offset = mean_maps - gain * mean_guide
    return bilinear(mean(gain), size) * grey + bilinear(mean(offset), size)
