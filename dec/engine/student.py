"""The model as training finds it."""

from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.division import Category
from dec.engine.shared_norm import share_batch_norms
from dec.errors import DecError
from dec.modeling import Model, build_model, load_model
from dec.modeling.backbones import load_pretrained
from dec.modeling.inheritance import network_for, widened_weights
from dec.modeling.weights import Weights, load_exactly


def build_pretrained(cfg: CfgNode, load_encoder: bool = True) -> Any:
    """The config's network: random weights by the seed, and those of MODEL.BACKBONE.WEIGHTS."""
    torch.manual_seed(cfg.SEED)
    model: Any = build_model(cfg)
    if not model.is_trainable:
        raise DecError(f"{cfg.MODEL.META_ARCHITECTURE} is not a network that can be trained.")
    if load_encoder and cfg.MODEL.BACKBONE.WEIGHTS:
        if not hasattr(model, "backbone"):
            raise DecError(f"A {type(model).__name__} has no encoder for MODEL.BACKBONE.WEIGHTS.")
        load_pretrained(model.backbone, cfg.MODEL.BACKBONE.WEIGHTS)
    return model


def build_student(cfg: CfgNode, device: torch.device) -> Any:
    """The config's network with its first weights, and with the batch norm that the run needs."""
    start = cfg.MODEL.WEIGHTS or cfg.STAGE.START_FROM
    model = build_pretrained(cfg, load_encoder=not start)
    if start:
        earlier = network_for(model.category, load_model(start))
        weights = widened_weights(earlier, model) or _weights_for(model.category, earlier, start)
        load_exactly(model, weights, start)
    if comm.get_world_size() > 1:
        share_batch_norms(model)
    return model.to(device).train()


def _weights_for(category: Category, earlier: Model, origin: str) -> Weights:
    """An earlier model's weights. An undivided one's classifier is cut down to the category."""
    weights, names = earlier.state_dict(), earlier.category.labels.names
    if names == category.labels.names:
        return weights
    if names != category.classes.names:
        raise DecError(f"The weights in {origin} do not fit the model: their classes differ.")
    others = [index for index in range(len(names)) if index not in category.members]
    learnt = [index for index in others if names[index] in earlier.cfg.MODEL.SOURCE_CLASSES]
    for name, rows in weights.items():
        if ".predictor." in name:
            other = rows[learnt or others].mean(dim=0, keepdim=True)
            weights[name] = torch.cat([rows[list(category.members)], other])[: len(category.labels)]
    return weights
