"""The optimiser, its schedule, and the weights of the classes in the loss."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim.lr_scheduler import LambdaLR

from dec.errors import DecError

_NORMS = (_BatchNorm, nn.GroupNorm)
_RAREST_SHARE = 1e-3  # bounds the weight of a class with next to no pixels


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
        raise DecError("SOLVER.LAYER_DECAY needs build_vit_backbone.")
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


def class_weights(pixels: np.ndarray, power: float, lookup: np.ndarray) -> Tensor:
    """256 loss weights by label, from the source's pixels of each class. They average 1 there.

    "Other category" gets the mean weight of its classes. As one huge class it would get so little
    that a category model would rather claim a pixel than leave it.
    """
    shares, labels = pixels / pixels.sum(), lookup[: len(pixels)]
    weights = (shares + _RAREST_SHARE) ** -power
    weighted, total = (np.bincount(labels, x, minlength=256) for x in (weights * shares, shares))
    by_label = np.divide(weighted, total, out=np.ones(256), where=total > 0) / (weights @ shares)
    return torch.from_numpy(by_label).float()
