"""UDA methods: hooks that add a pass to the batch, after the teacher has labelled the target."""

import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils.registry import Registry

from dec.adaptation import StrongAugmentation, classmix_masks
from dec.engine.batch import Pass
from dec.errors import one_of

ADAPTATION_REGISTRY = Registry("ADAPTATION")
ADAPTATION_REGISTRY.__doc__ = "Hooks, built as `Method(cfg)`, for the names in ADAPTATION.METHODS."


def method_classes(cfg: CfgNode) -> list[type[HookBase]]:
    known = dict(ADAPTATION_REGISTRY)
    names = cfg.ADAPTATION.METHODS
    return [known[one_of(name, known, "An item of ADAPTATION.METHODS")] for name in names]


def strong_augmentation(cfg: CfgNode) -> StrongAugmentation:
    settings = cfg.ADAPTATION
    return StrongAugmentation(
        settings.JITTER_STRENGTH, settings.JITTER_PROBABILITY, settings.BLUR_PROBABILITY
    )


@ADAPTATION_REGISTRY.register()
class DACS(HookBase):
    """Tranheden et al., 2021: train on target crops with half the source's classes pasted in."""

    def __init__(self, cfg: CfgNode) -> None:
        self.augment = strong_augmentation(cfg)

    def before_step(self) -> None:
        batch = self.trainer.batch
        source, target = batch.source, batch.pseudo
        pasted = classmix_masks(source.labels, batch.rngs("classmix"))
        images = torch.where(pasted[:, None], source.images, target.images)
        batch.passes["mixed"] = Pass(
            self.augment(images, batch.rng("mixed"), batch.rngs("mixed")),
            torch.where(pasted, source.labels, target.labels),
            torch.where(pasted, 1.0, target.weights),
        )
