"""The teacher: how it follows the student, and the mode that it predicts in."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
from detectron2.engine import HookBase
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from dec.modeling.segmenter import batch_norms


class EMAHook(HookBase):
    """Keeps the teacher an exponential moving average of the student.

    Batch norm's running statistics are averaged too, so that a kept teacher works in eval mode.
    """

    def __init__(self, decay: float) -> None:
        self.decay = decay

    def before_train(self) -> None:
        self._teacher, self._student = map(_floats, (self.trainer.teacher, self.trainer.model))

    @torch.no_grad()
    def after_step(self) -> None:
        # This is the update that opens step t = iter + 1. The ramp forgets the random start.
        kept = min(1 - 1 / (self.trainer.iter + 2), self.decay)
        get_ema_multi_avg_fn(kept)(self._teacher, self._student, None)


@contextmanager
def teacher_mode(model: nn.Module) -> Iterator[None]:
    """No dropout, but batch norm on the batch's statistics, leaving the running ones alone."""
    norms = [norm for norm in batch_norms(model.train()) if norm.training]
    model.eval()
    for norm in norms:
        norm.training, norm.track_running_stats = True, False
    try:
        yield
    finally:
        for norm in norms:
            norm.training, norm.track_running_stats = False, True


def _floats(model: nn.Module) -> list[Tensor]:
    return [x for x in chain(model.parameters(), model.buffers()) if x.is_floating_point()]
