"""Pseudo-labels and their weight."""

from torch import Tensor


def pseudo_labels(logits: Tensor, confidence: float) -> tuple[Tensor, Tensor]:
    """The N x H x W labels of N x K x H x W logits, as bytes, and their quality.

    The quality is one number for the batch: the share of pixels with at least this `confidence`.
    """
    probabilities, labels = logits.softmax(dim=1).max(dim=1)
    return labels.byte(), (probabilities >= confidence).float().mean()
