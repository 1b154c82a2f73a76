"""The fast guided filter (He and Sun, 2015), which moves a map's borders onto an image's edges."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dec.modeling.base import bilinear

_FLAT = 1e-3  # a variance of grey, from 0 to 1, below which the image has no edge


def guided_filter(maps: Tensor, images: Tensor, radius: int) -> Tensor:
    """N x K x H x W maps that are locally linear in the grey of N x 3 x H x W images of bytes.

    The given maps have any size.
    """
    size, grey = images.shape[-2:], images.mean(dim=1, keepdim=True) / 255
    reach = -(-radius // 2)

    def mean(x: Tensor) -> Tensor:
        return sums(x) / counts

    def sums(x: Tensor) -> Tensor:  # a convolution is three times as fast as pooling
        channels = int(x.shape[1])
        ones = torch.ones(channels, 1, 2 * reach + 1, 1, device=x.device)
        with torch.autocast(x.device.type, enabled=False):
            x = F.conv2d(x, ones, padding=(reach, 0), groups=channels)
            return F.conv2d(x, ones.transpose(2, 3), padding=(0, reach), groups=channels)

    guide, maps = halved(grey, images), halved(maps, images)
    counts = sums(torch.ones_like(guide))
    mean_guide, mean_maps = mean(guide), mean(maps)
    variance = mean(guide * guide) - mean_guide * mean_guide
    gain = (mean(guide * maps) - mean_guide * mean_maps) / (variance + _FLAT)
    offset = mean_maps - gain * mean_guide
    return bilinear(mean(offset), size).addcmul_(bilinear(mean(gain), size), grey)


def halved(maps: Tensor, images: Tensor) -> Tensor:
    """N x K x h x w maps at half the images' size, in the layout that filters fastest."""
    half = [(side + 1) // 2 for side in images.shape[-2:]]
    return bilinear(maps.contiguous(memory_format=torch.channels_last), half)
