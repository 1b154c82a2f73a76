"""The model as training finds it."""

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.errors import DecError
from dec.modeling import Segmenter, build_model, load_model
from dec.modeling.backbones import load_pretrained
from dec.modeling.weights import load_exactly


def build_pretrained(cfg: CfgNode, load_encoder: bool = True) -> Segmenter:
    """The config's segmenter: random weights by the seed, and those of MODEL.BACKBONE.WEIGHTS."""
    torch.manual_seed(cfg.SEED)
    model = build_model(cfg)
    if not isinstance(model, Segmenter):
        raise DecError(f"{cfg.MODEL.META_ARCHITECTURE} is not a network that can be trained.")
    if load_encoder and cfg.MODEL.BACKBONE.WEIGHTS:
        load_pretrained(model.backbone, cfg.MODEL.BACKBONE.WEIGHTS)
    return model


def build_student(cfg: CfgNode, device: torch.device) -> Segmenter:
    """The config's segmenter with its first weights, and with the batch norm that the run needs."""
    start = cfg.MODEL.WEIGHTS or cfg.STAGE.START_FROM
    model = build_pretrained(cfg, load_encoder=not start)
    if start:
        earlier = load_model(start)
        if earlier.category.labels.names != model.category.labels.names:
            raise DecError(f"The weights in {start} do not fit the model: their classes differ.")
        load_exactly(model, earlier.state_dict(), start)
    if device.type == "cuda" and comm.get_world_size() > 1:
        # Unlike PyTorch's conversion, timm's keeps the activations that it puts inside norms.
        from timm.layers import convert_sync_batchnorm

        convert_sync_batchnorm(model)
    return model.to(device).train()
