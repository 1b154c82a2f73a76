"""Training on plain source crops and on collages."""

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import Tensor

from dec.classes import IGNORE
from dec.data.crops import TargetCrops
from dec.data.loader import CropSource
from dec.engine import ADAPTATION_REGISTRY, Method, Pass
from dec.engine.methods import refuse_other_methods

from .labelled_set import LabelledSet

_VOID_THRESHOLD = 0.5


def collage_masks(labels: Tensor, thresholds: np.ndarray) -> Tensor:
    """Which pixels of N x H x W source labels to paste.

    Of the m values in a crop, void among them, it takes the m // 2 with the lowest thresholds.
    """
    by_value = np.full(IGNORE + 1, _VOID_THRESHOLD)
    by_value[: len(thresholds)] = thresholds
    order = torch.from_numpy(np.argsort(by_value, kind="stable")).to(labels.device)
    values = labels.flatten(1).long()
    present = values.new_zeros(len(labels), IGNORE + 1).scatter_(1, values, 1)[:, order]
    chosen = present.cumsum(dim=1) <= present.sum(dim=1, keepdim=True) // 2
    return chosen[:, order.argsort()].gather(1, values).view_as(labels)


@ADAPTATION_REGISTRY.register()
class CoTraining(Method):
    """Turns the last crops of the source pass into pseudo-labelled target crops, or collages."""

    def __init__(self, cfg: CfgNode) -> None:
        refuse_other_methods(cfg, "CoTraining", "CoTraining")
        self.settings, size = cfg.COTRAINING, cfg.SOLVER.IMS_PER_BATCH
        self.plain = min(round(self.settings.SOURCE_SHARE * size), size - 1)
        # A trial run has no set.
        self.labelled = LabelledSet.read(cfg.STAGE.LABELS) if cfg.STAGE.LABELS else None

    def target_roles(self, crops: TargetCrops) -> dict[str, CropSource]:
        return {"target": crops.among(list(self.labelled.scores))} if self.labelled else {}

    def before_step(self) -> None:
        batch = self.trainer.batch
        source, target = batch.passes["source"], batch.pseudo
        from_source = torch.zeros_like(source.labels, dtype=torch.bool)
        if self.settings.COLLAGE and self.labelled:
            from_source = collage_masks(source.labels, self.labelled.thresholds)
        from_source[: sum(at < self.plain for at in batch.positions)] = True
        batch.passes["source"] = Pass(
            torch.where(from_source[:, None], source.images, target.images),
            torch.where(from_source, source.labels, target.labels),
            torch.where(from_source, 1.0 if source.weights is None else source.weights, 1.0),
        )
