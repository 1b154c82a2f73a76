"""ClassMix (Olsson et al., 2021), as DACS applies it across domains."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dec.device import upload


def classmix_masks(labels: Tensor, rngs: Sequence[np.random.Generator]) -> Tensor:
    """Which source pixels to paste: N x H x W booleans, for N x H x W labels and N generators.

    Each image takes half, rounded up, of the values in the whole batch, ignore among them.
    """
    values = labels.flatten(1).long()
    present = labels.new_zeros(256).index_fill_(0, values.flatten(), 1)
    if torch.distributed.is_initialized():  # the whole batch is that of all processes
        torch.distributed.all_reduce(present, torch.distributed.ReduceOp.MAX)
    # Ranking random numbers draws without replacement, and never waits for the device.
    lots = torch.from_numpy(np.stack([rng.random(256, np.float32) for rng in rngs]))
    ranks = upload(lots, labels.device).where(present.bool(), 2.0).argsort(dim=1).argsort(dim=1)
    chosen = ranks < (present.sum() + 1) // 2
    return chosen.gather(1, values).view_as(labels)
