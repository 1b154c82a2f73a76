"""The hooks that label the target crops."""

import torch
import torch.distributed as dist
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils import comm

from dec.adaptation import pseudo_labels
from dec.classes import IGNORE
from dec.division import Category
from dec.engine.batch import Pass
from dec.engine.collapse import CollapseHook
from dec.engine.methods import needs_pseudo_labels
from dec.engine.teacher import teacher_mode


def labelling_hooks(cfg: CfgNode) -> list[HookBase]:
    if not needs_pseudo_labels(cfg):
        return []
    if cfg.STAGE.LABELS:
        return [StoredLabelHook()]
    settings, category = cfg.ADAPTATION, Category.from_config(cfg)
    return [
        PseudoLabelHook(settings.CONFIDENCE, settings.MIRROR),
        CollapseHook(category.labels.names),
    ]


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
