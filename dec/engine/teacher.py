"""The hooks of the teacher: following the student, and labelling the target."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
import torch.distributed as dist
from detectron2.engine import HookBase
from detectron2.utils import comm
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from dec.adaptation import pseudo_labels
from dec.classes import IGNORE
from dec.engine.batch import Pass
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


class PseudoLabelHook(HookBase):
    """Sets `batch.pseudo` from the teacher's view of the clean target crops."""

    def __init__(self, confidence: float, mirror: bool = False) -> None:
        self.confidence, self.mirror = confidence, mirror

    @torch.no_grad()
    def before_step(self) -> None:
        batch, teacher = self.trainer.batch, self.trainer.teacher
        with teacher_mode(teacher), self.trainer.autocast():
            logits = teacher.logits(batch.target.images)
            if self.mirror:
                mirrored = teacher.logits(batch.target.images.flip(-1)).flip(-1)
                logits = teacher.merged(logits, mirrored)
        labels, quality = pseudo_labels(logits, self.confidence)
        if comm.get_world_size() > 1:  # one quality for the global batch
            dist.all_reduce(quality)
            quality /= comm.get_world_size()
        inside_margins = batch.target.labels
        batch.labelled_target = Pass(batch.target.images, labels, quality * inside_margins)
        batch.metrics["pseudo_quality"] = quality


class StoredLabelHook(HookBase):
    """Sets `batch.pseudo` from the labels that an earlier stage stored."""

    def before_step(self) -> None:
        batch = self.trainer.batch
        images, labels = batch.target.images, batch.target.labels
        batch.labelled_target = Pass(images, labels, (labels != IGNORE).float())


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
