"""The weights of the classes in the loss."""

import numpy as np
import torch
from torch import Tensor

_RAREST_SHARE = 1e-3  # bounds the weight of a class with next to no pixels


def class_weights(pixels: np.ndarray, power: float, lookup: np.ndarray) -> Tensor:
    """256 loss weights by label, from the source's pixels of each class. They average 1 there.

    "Other category" gets the mean weight of its classes. As one huge class it would get so little
    that a category model would rather claim a pixel than leave it.
    """
    shares, labels = pixels / pixels.sum(), lookup[: len(pixels)]
    weights = (shares + _RAREST_SHARE) ** -power
    weighted, total = (np.bincount(labels, x, minlength=256) for x in (weights * shares, shares))
    by_label = np.divide(weighted, total, out=np.ones(256), where=total > 0) / (weights @ shares)
    return torch.from_numpy(by_label).float()
