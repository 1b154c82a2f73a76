"""Settings that do not suit the network: they would fail late, or be ignored without a word."""

from typing import Any

from detectron2.config import CfgNode
from detectron2.modeling import ResNet

from dec.engine.methods import needs_pseudo_labels
from dec.engine.optimizer import build_optimizer
from dec.errors import DecError
from dec.modeling import Segmenter
from dec.modeling.backbones import ViT
from dec.utils.console import warn


def check_settings(cfg: CfgNode, model: Any) -> None:
    build_optimizer(cfg, model)
    if not isinstance(model, Segmenter):
        if not cfg.ADAPTATION.METHODS or needs_pseudo_labels(cfg):
            raise DecError(f"A {type(model).__name__} is no segmenter, and needs its own method.")
        return
    encoder, frozen = model.backbone, cfg.MODEL.BACKBONE.FREEZE_AT
    if frozen and not isinstance(encoder, ResNet | ViT):
        warn(f"MODEL.BACKBONE.FREEZE_AT has no effect on {cfg.MODEL.BACKBONE.NAME}.")
    if cfg.MODEL.TIMM.MASK_TOKEN and not isinstance(encoder, ViT):
        raise DecError("MODEL.TIMM.MASK_TOKEN needs build_vit_backbone.")
    if isinstance(encoder, ViT) and frozen + cfg.MODEL.BRANCH_BLOCKS > encoder.depth:
        raise DecError("MODEL.BACKBONE.FREEZE_AT reaches into MODEL.BRANCH_BLOCKS. Lower one.")
    if model.is_fuser and (cfg.INPUT.SOURCE.JITTER or cfg.INPUT.SOURCE.LAB):
        raise DecError("A fuser reads masks, which INPUT.SOURCE.JITTER and LAB cannot recolour.")
