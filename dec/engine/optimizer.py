"""The optimiser and its schedule."""

from collections import defaultdict
from typing import Any

import torch
from detectron2.config import CfgNode
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from dec.errors import DecError
from dec.modeling.segmenter import BATCH_NORMS

_NORMS = (*BATCH_NORMS, nn.GroupNorm)


def build_optimizer(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    """One group per pair of learning rate and decay, so that a step is a few fused kernels."""
    solver = cfg.SOLVER
    groups = defaultdict(list)
    for name, module in model.named_modules():
        decay = solver.WEIGHT_DECAY_NORM if isinstance(module, _NORMS) else solver.WEIGHT_DECAY
        if isinstance(module, nn.LayerNorm):
            decay = solver.WEIGHT_DECAY_LAYER_NORM
        for key, parameter in module.named_parameters(name, recurse=False):
            if parameter.requires_grad:
                groups[_learning_rate(solver, model, key), decay].append(parameter)
    listed = [
        {"params": p, "lr": rate, "weight_decay": decay} for (rate, decay), p in groups.items()
    ]
    if solver.OPTIMIZER == "SGD":
        return torch.optim.SGD(listed, momentum=solver.MOMENTUM, fused=True)
    return getattr(torch.optim, solver.OPTIMIZER)(listed, betas=tuple(solver.BETAS), fused=True)


def _learning_rate(solver: CfgNode, model: Any, parameter: str) -> float:
    owner, _, name = parameter.partition(".")
    if owner != "backbone":
        return solver.BASE_LR
    if solver.LAYER_DECAY == 1:
        return solver.BASE_LR * solver.BACKBONE_MULTIPLIER
    if not hasattr(model.backbone, "layers_above"):
        raise DecError("SOLVER.LAYER_DECAY needs an encoder with `layers_above`, as a ViT has.")
    decay = solver.LAYER_DECAY ** model.backbone.layers_above(name)
    return solver.BASE_LR * solver.BACKBONE_MULTIPLIER * decay


def build_schedule(cfg: CfgNode, optimizer: torch.optim.Optimizer) -> LambdaLR:
    """Polynomial decay, multiplied by a linear warm-up."""
    solver = cfg.SOLVER

    def factor(step: int) -> float:
        warmed = min(step / solver.WARMUP_ITERS, 1) if solver.WARMUP_ITERS else 1
        warm_up = 1 - (1 - warmed) * (1 - solver.WARMUP_FACTOR)
        return (1 - step / solver.MAX_ITER) ** solver.POLY_LR_POWER * warm_up

    return LambdaLR(optimizer, factor)
