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


@contextmanager
def keeping_batch_statistics(model: nn.Module) -> Iterator[None]:
    """Around a backward pass, in which batch norm would count each batch a second time."""
    norms = [norm for norm in batch_norms(model) if norm.training]
    kept = [(buffer, buffer.clone()) for norm in norms for buffer in norm.buffers()]
    yield
    for buffer, before in kept:
        buffer.copy_(before)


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
