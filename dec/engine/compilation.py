"""Settings that trade for speed or memory, and leave the computation as it is."""

import importlib.util
import shutil
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import CNNBlockBase
from torch.utils.checkpoint import checkpoint

from dec.modeling import Segmenter
from dec.modeling.segmenter import batch_norms


def economize(cfg: CfgNode, student: Segmenter, teacher: Segmenter | None) -> None:
    """Apply the config's settings to the models, in place."""
    if cfg.SOLVER.CHECKPOINT_ACTIVATIONS:
        checkpoint_activations(student)
    if should_compile(cfg, student.device):
        torch.compiler.reset()  # earlier stages' graphs would count against its limit
        for model in filter(None, [student, teacher]):
            compile_parts(model)


def should_compile(cfg: CfgNode, device: torch.device) -> bool:
    """By default on a GPU that has the tools, for a run long enough to repay the wait."""
    if cfg.SOLVER.COMPILE != "auto":
        return cfg.SOLVER.COMPILE == "always"
    has_tools = importlib.util.find_spec("triton") and shutil.which("gcc")
    return device.type == "cuda" and bool(has_tools) and cfg.SOLVER.MAX_ITER >= 5000


def compile_parts(model: Segmenter, **options: Any) -> None:
    """Compile the encoder, each head and the loss, in place. No weight's name changes.

    Their shapes are the same in every pass and step, while HRDA's box between them moves.
    """
    options["dynamic"] = False
    model.backbone.compile(**options)
    for head in _heads(model):
        head.layers = torch.compile(head.layers, **options)
    model.loss = torch.compile(model.loss, **options)  # type: ignore[method-assign]


def checkpoint_activations(model: Segmenter) -> None:
    """Keep only the inputs of the encoder's blocks, the heads and the loss; redo them backward."""
    blocks = [block for block in model.backbone.modules() if _is_block(block)] or [model.backbone]
    heads = _heads(model)
    for module, method in [*((x, "forward") for x in blocks), *((x, "layers") for x in heads)]:
        setattr(module, method, partial(_redone, getattr(module, method)))
        for norm in batch_norms(module):  # it now sees each batch twice
            norm.momentum = norm.momentum and 1 - (1 - norm.momentum) ** 0.5
    model.loss = partial(_redone, model.loss)  # type: ignore[method-assign]


def _heads(model: Segmenter) -> list[Any]:
    return [x for x in model.children() if x is not model.backbone and hasattr(x, "layers")]


def _is_block(module: torch.nn.Module) -> bool:
    return isinstance(module, CNNBlockBase) or type(module).__name__ == "Block"  # timm's


def _redone(function: Any, *arguments: Any) -> Any:
    if not torch.is_grad_enabled():
        return function(*arguments)
    return checkpoint(function, *arguments, use_reentrant=False)
