"""Detectron2's builders of encoders and heads, with the settings that follow from ours."""

from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import (
    SEM_SEG_HEADS_REGISTRY,
    build_sem_seg_head,
)
from torch import nn

from dec.errors import DecError, one_of
from dec.registries import registered


def build_head(cfg: CfgNode, shapes: dict[str, ShapeSpec], labels: int) -> nn.Module:
    """The config's head, for so many labels, on feature maps of these shapes."""
    cfg = with_derived_settings(cfg)
    settings = cfg.MODEL.SEM_SEG_HEAD
    settings.NUM_CLASSES = labels
    registered(SEM_SEG_HEADS_REGISTRY, settings.NAME, "MODEL.SEM_SEG_HEAD.NAME")
    for feature in settings.IN_FEATURES:
        one_of(feature, shapes, "An item of MODEL.SEM_SEG_HEAD.IN_FEATURES")
    head = build_sem_seg_head(cfg, shapes)
    if not hasattr(head, "layers"):
        raise DecError(
            f"The head {settings.NAME} needs a method `layers(features)` that gives logits."
        )
    for name, parameter in head.named_parameters() if settings.CLASSIFIER_STD else []:
        if name.startswith("predictor.") and name.endswith(".weight"):
            nn.init.normal_(parameter, std=settings.CLASSIFIER_STD)
    return head


def with_derived_settings(cfg: CfgNode) -> CfgNode:
    """Fill in what Detectron2's builders ask for but follows from other settings."""
    cfg = cfg.clone()
    cfg.defrost()
    cfg.INPUT.CROP.ENABLED = (
        False  # DeepLab's head would pool over the crop's size, and not globally
    )
    if cfg.MODEL.RESNETS.DEPTH in (18, 34):
        cfg.MODEL.RESNETS.RES2_OUT_CHANNELS = 64
    for section in (cfg.MODEL.RESNETS, cfg.MODEL.SEM_SEG_HEAD):
        if section.NORM == "SyncBN":  # the trainer converts batch norm when it has several GPUs
            section.NORM = "BN"
    return cfg
