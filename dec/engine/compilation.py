"""Compiling a network for training."""

import importlib.util
import shutil
from typing import Any

import torch
from detectron2.config import CfgNode

from dec.modeling import Segmenter


def compile_models(cfg: CfgNode, student: Segmenter, teacher: Segmenter | None) -> None:
    """In place, if the config asks for it."""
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
    for head in model.heads:
        head.layers = torch.compile(head.layers, **options)
    model.loss = torch.compile(model.loss, **options)  # type: ignore[method-assign]
