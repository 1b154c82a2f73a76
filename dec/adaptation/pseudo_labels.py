"""Pseudo-labels and their weight."""

import torch
from torch import Tensor

from dec.classes import IGNORE


def pseudo_labels(
    logits: Tensor, confidence: float, other: int | None = None
) -> tuple[Tensor, Tensor]:
    """The N x H x W labels of N x K x H x W logits, as bytes, and their quality.

    The quality is one number for the batch: the share of pixels with at least this `confidence`.
    Those labelled `other` are left out of it: they fill a small category's images, and are always
    confident.
    """
    probabilities, labels = logits.softmax(dim=1).max(dim=1)
    counted = labels != (IGNORE if other is None else other)
    counts = torch.stack([counted & (probabilities >= confidence), counted]).sum(dim=(1, 2, 3))
    if torch.distributed.is_initialized():  # the batch is that of all processes
        torch.distributed.all_reduce(counts)
    return labels.byte(), counts[0] / counts[1].clamp(min=1)
