"""The teacher: how it follows the student, and the mode that it predicts in."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import torch
from detectron2.engine import HookBase
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from dec.modeling.segmenter import batch_norms

# By model, those that are not frozen. Finding them takes three walks through all its modules.
_LEARNING_NORMS = WeakKeyDictionary[nn.Module, list[Any]]()


class EMAHook(HookBase):
    """Keeps the teacher an exponential moving average of the student.

    Batch norm's running statistics are averaged too, so that a kept teacher works in eval mode.
    """

    def __init__(self, decay: float) -> None:
        self.decay = decay

    def before_train(self) -> None:
        frozen = {name for name, x in self.trainer.model.named_parameters() if not x.requires_grad}
        models = self.trainer.teacher, self.trainer.model
        self._teacher, self._student = (_floats(model, frozen) for model in models)

    @torch.no_grad()
    def after_step(self) -> None:
        # This is the update that opens step t = iter + 1. The ramp forgets the random start.
        kept = min(1 - 1 / (self.trainer.iter + 2), self.decay)
        get_ema_multi_avg_fn(kept)(self._teacher, self._student, None)


@contextmanager
def teacher_mode(model: nn.Module) -> Iterator[None]:
    """No dropout, but batch norm on the batch's statistics, leaving the running ones alone."""
    if model.training or model not in _LEARNING_NORMS:
        _LEARNING_NORMS[model] = [norm for norm in batch_norms(model.train()) if norm.training]
        model.eval()
    norms = _LEARNING_NORMS[model]
    for norm in norms:
        norm.training, norm.track_running_stats = True, False
    try:
        yield
    finally:
        for norm in norms:
            norm.training, norm.track_running_stats = False, True


def _floats(model: nn.Module, without: set[str]) -> list[Tensor]:
    tensors = chain(model.named_parameters(), model.named_buffers())
    return [x for name, x in tensors if x.is_floating_point() and name not in without]
