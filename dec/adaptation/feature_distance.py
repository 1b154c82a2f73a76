"""DAFormer's thing-class ImageNet feature distance (Hoyer et al., 2022)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def thing_cells(labels: Tensor, things: Sequence[int], size: Sequence[int], share: float) -> Tensor:
    """N x h x w booleans: where one of `things` fills `share` of a cell of N x H x W labels."""
    cells = labels.new_zeros(len(labels), *size, dtype=torch.bool)
    for label in things:
        cells |= F.adaptive_avg_pool2d((labels == label).float(), (size[0], size[1])) >= share
    return cells


def feature_distance(features: Tensor, reference: Tensor, cells: Tensor) -> Tensor:
    """The mean Euclidean distance of N x C x h x w features over N x h x w `cells`; 0 for none."""
    distances = torch.linalg.vector_norm(features.float() - reference.float(), dim=1)
    return (distances * cells).sum() / cells.sum().clamp(min=1)
