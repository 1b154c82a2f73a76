"""Less memory for the same result: activations are computed again in the backward pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from detectron2.layers import CNNBlockBase
from torch import nn
from torch.utils.checkpoint import checkpoint

from dec.modeling import Segmenter
from dec.modeling.segmenter import batch_norms


def checkpoint_activations(model: Segmenter) -> None:
    """Keep only the inputs of the encoder's blocks, the heads and the loss."""
    encoder, redone = model.backbone, [(head, "layers") for head in model.heads]
    if not _uses_own_checkpointing(encoder):
        blocks = [block for block in encoder.modules() if isinstance(block, CNNBlockBase)]
        redone += [(block, "forward") for block in blocks or [encoder]]
    for module, method in [*redone, (model, "loss")]:
        setattr(module, method, partial(_redone, getattr(module, method)))


class BatchStatistics:
    """A copy of the running statistics, so that a batch which is run twice counts once."""

    def __init__(self, model: nn.Module) -> None:
        buffers = [x for norm in batch_norms(model) if norm.training for x in norm.buffers(False)]
        # A list of one type is copied by one kernel.
        by_type = [[x for x in buffers if x.dtype == kind] for kind in {x.dtype for x in buffers}]
        self._lists = [(live, [x.clone() for x in live]) for live in by_type]

    def save(self) -> None:
        for live, saved in self._lists:
            torch._foreach_copy_(saved, live)

    def restore(self) -> None:
        for live, saved in self._lists:
            torch._foreach_copy_(live, saved)

    @contextmanager
    def kept(self) -> Iterator[None]:
        self.save()
        yield
        self.restore()


def _uses_own_checkpointing(encoder: Any) -> bool:
    try:
        encoder.set_grad_checkpointing(True)
    except (AttributeError, AssertionError):  # some of timm's models say that they have none
        return False
    return True


def _redone(function: Any, *arguments: Any) -> Any:
    if not torch.is_grad_enabled():
        return function(*arguments)
    return checkpoint(function, *arguments, use_reentrant=False)
