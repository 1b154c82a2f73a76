"""UDA methods: hooks that add to the batch's passes, after the teacher has labelled the target."""

import inspect
from typing import ClassVar

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from torch import Tensor

from dec.adaptation import (
    StrongAugmentation,
    classmix_masks,
    color_jitter,
    feature_distance,
    jitter_amounts,
    mask_patches,
    thing_cells,
)
from dec.classes import CITYSCAPES
from dec.data.crops import TargetCrops
from dec.data.loader import CropSource
from dec.division import Category
from dec.engine.batch import Pass
from dec.engine.student import build_pretrained
from dec.errors import DecError
from dec.modeling import Segmenter
from dec.registries import ADAPTATION_REGISTRY, HOOK_REGISTRY, registered


class Method(HookBase):
    """A hook that says what it needs. Unlike a plain one, by default it switches the teacher on."""

    needs_pseudo_labels: ClassVar[bool] = True

    def target_roles(self, crops: TargetCrops) -> dict[str, CropSource]:
        """How to draw `batch.target`, under "target", and the crops in `batch.more`."""
        return {}


def reads_target(cfg: CfgNode) -> bool:
    return bool(cfg.ADAPTATION.METHODS or cfg.INPUT.SOURCE.LAB)


def method_classes(cfg: CfgNode) -> list[type[HookBase]]:
    names = cfg.ADAPTATION.METHODS
    if len(set(names)) < len(names):
        raise DecError(f"ADAPTATION.METHODS names a method twice: {', '.join(names)}.")
    return [
        registered(ADAPTATION_REGISTRY, name, "An item of ADAPTATION.METHODS") for name in names
    ]


def hook_classes(cfg: CfgNode) -> list[type[HookBase]]:
    return [registered(HOOK_REGISTRY, name, "An item of HOOKS") for name in cfg.HOOKS]


def build_hook(hook: type[HookBase], cfg: CfgNode) -> HookBase:
    """It gets the config if it takes an argument."""
    return hook(cfg) if inspect.signature(hook).parameters else hook()


def needs_pseudo_labels(cfg: CfgNode) -> bool:
    return any(getattr(method, "needs_pseudo_labels", False) for method in method_classes(cfg))


def has_live_teacher(cfg: CfgNode) -> bool:
    """Whether a moving average of the student labels the target, rather than an earlier stage."""
    return needs_pseudo_labels(cfg) and not cfg.STAGE.LABELS


def refuse_other_methods(cfg: CfgNode, what: str, *allowed: str) -> None:
    if others := set(cfg.ADAPTATION.METHODS) - set(allowed):
        raise DecError(f"{what} does not combine with {min(others)} in ADAPTATION.METHODS.")


def strong_augmentation(cfg: CfgNode, shared: bool = False) -> StrongAugmentation:
    settings = cfg.ADAPTATION
    return StrongAugmentation(
        settings.JITTER_STRENGTH, settings.JITTER_PROBABILITY, settings.BLUR_PROBABILITY, shared
    )


class SourceJitterHook(HookBase):
    """Recolours the source pass. What methods paste from the source stays as it was."""

    def __init__(self, cfg: CfgNode) -> None:
        self.strengths = np.array(cfg.INPUT.SOURCE.JITTER)
        self.probability = cfg.INPUT.SOURCE.JITTER_PROBABILITY

    def before_step(self) -> None:
        batch = self.trainer.batch
        source = batch.passes["source"]
        images = source.images.contiguous() / 255
        for image, rng in zip(images, batch.rngs("source jitter"), strict=True):
            if rng.random() < self.probability:
                amounts = jitter_amounts(self.strengths, rng)
                image.copy_(color_jitter(image, amounts, rng.permutation(4).tolist()))
        source.images = images * 255


@ADAPTATION_REGISTRY.register()
class DACS(Method):
    """Tranheden et al., 2021: train on target crops with half the source's classes pasted in."""

    def __init__(self, cfg: CfgNode) -> None:
        self.augment = strong_augmentation(cfg)
        self.replace_source = cfg.ADAPTATION.DACS.REPLACE_SOURCE
        if self.replace_source:
            refuse_other_methods(cfg, "ADAPTATION.DACS.REPLACE_SOURCE", "DACS", "MIC")

    def before_step(self) -> None:
        batch = self.trainer.batch
        source, target = batch.source, batch.pseudo
        pasted = classmix_masks(source.labels, batch.rngs("classmix"))
        images = torch.where(pasted[:, None], source.images, target.images)
        weights = batch.passes.pop("source").weights if self.replace_source else None
        batch.passes["mixed"] = Pass(
            self.augment(images, batch.rng("mixed"), batch.rngs("mixed")),
            torch.where(pasted, source.labels, target.labels),
            torch.where(pasted, 1.0 if weights is None else weights, target.weights),
        )


@ADAPTATION_REGISTRY.register()
class MIC(Method):
    """Hoyer et al., 2023: predict a target crop's pseudo-labels from some of its patches."""

    def __init__(self, cfg: CfgNode) -> None:
        self.settings, self.augment = cfg.ADAPTATION.MIC, strong_augmentation(cfg, shared=True)
        self.batch_size = cfg.SOLVER.IMS_PER_BATCH

    def before_step(self) -> None:
        batch, settings = self.trainer.batch, self.settings
        images, labels, weights = batch.pseudo.images, batch.pseudo.labels, batch.pseudo.weights
        if settings.WITH_SOURCE:
            count = sum(at < self.batch_size // 2 for at in batch.positions)
            images = torch.cat([batch.source.images[:count], images[count:]])
            labels = torch.cat([batch.source.labels[:count], labels[count:]])
            weights = torch.cat([torch.ones_like(weights[:count]), weights[count:]])
        else:
            images = self.augment(images, batch.rng("masked"), batch.rngs("masked"))
        mean_color = self.trainer.model.pixel_mean  # zero, once normalised
        images = mask_patches(
            images, mean_color, settings.PATCH, settings.RATIO, batch.rngs("holes")
        )
        batch.passes["masked"] = Pass(images, labels, weights, objective=self._losses)

    def _losses(self, model: Segmenter, item: Pass) -> dict[str, Tensor]:
        """As in the release, the weight is on the main term alone, not on HRDA's detail loss."""
        losses = model.losses(item.images, item.labels, item.weights, item.feature_losses)
        return losses | {"loss": self.settings.WEIGHT * losses["loss"]}


@ADAPTATION_REGISTRY.register()
class FeatureDistance(Method):
    """Hoyer et al., 2022: on source objects, keep the last features near the pretrained ones."""

    THINGS = ("traffic light", "traffic sign", *CITYSCAPES.names[11:])  # person to bicycle

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.settings = cfg, cfg.ADAPTATION.FEATURE_DISTANCE
        if cfg.MODEL.BRANCH_BLOCKS:
            raise DecError("FeatureDistance needs one last feature map: set MODEL.BRANCH_BLOCKS 0.")
        category, key = Category.from_config(cfg), "ADAPTATION.FEATURE_DISTANCE.CLASSES"
        names = self.settings.CLASSES or [name for name in self.THINGS if name in category.classes]
        if not names:
            raise DecError(f"FeatureDistance needs the classes that are objects in {key}.")
        things = {category.classes.index(name, key) for name in names}
        # "Other category" is no object, so the background's model is left with none.
        self.labels = [label for label, member in enumerate(category.members) if member in things]

    def before_train(self) -> None:
        if self.labels:  # built anew: the student may have resumed, or started warm
            network = build_pretrained(self.cfg)
            self.reference = network.to(self.trainer.device).requires_grad_(False).eval()

    def before_step(self) -> None:
        if self.labels:
            self.trainer.batch.passes["source"].feature_losses.append(self._distance)

    def _distance(
        self, features: dict[str, Tensor], images: Tensor, labels: Tensor
    ) -> dict[str, Tensor]:
        last = max(features)
        reference = self.reference.encode(self.reference.encoder_input(images))[last]
        cells = thing_cells(labels, self.labels, reference.shape[-2:], self.settings.SHARE)
        distance = feature_distance(features[last], reference, cells)
        return {"loss_features": self.settings.WEIGHT * distance}
