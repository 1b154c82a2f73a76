"""The segmentation loss."""

import torch.nn.functional as F
from torch import Tensor

from dec.classes import IGNORE


def cross_entropy(
    logits: Tensor, labels: Tensor, weights: Tensor | None = None, hardest: float = 1.0
) -> Tensor:
    """The weighted cross-entropy of N x K x H x W logits and N x H x W labels.

    The mean is over all pixels, ignored ones too, as in DACS and its successors. So a batch with
    nothing but ignored pixels costs 0. With `hardest` below 1, it is over that share of the pixels.
    """
    losses = F.cross_entropy(logits, labels.long(), ignore_index=IGNORE, reduction="none")
    if weights is not None:
        losses = losses * weights
    if hardest < 1:
        losses = losses.flatten().topk(max(int(hardest * losses.numel()), 1), sorted=False).values
    return losses.mean()
