"""Compiling a network for training."""

import importlib.util
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode

from dec.errors import DecError
from dec.modeling import Segmenter
from dec.utils.memory import is_out_of_memory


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
    return device.type == "cuda" and cfg.SOLVER.MAX_ITER >= 5000 and can_compile_for(device)


def can_compile_for(gpu: torch.device) -> bool:
    """Triton needs Volta or later, and builds its launcher with gcc and Python's headers."""
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    has_tools = bool(importlib.util.find_spec("triton") and shutil.which("gcc") and has_headers)
    return has_tools and torch.cuda.get_device_capability(gpu) >= (7, 0)


@contextmanager
def explaining_failed_compilation() -> Iterator[None]:
    try:
        yield
    except torch._dynamo.exc.TorchDynamoException as error:
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split("\n\n")[0].split())[:300]
        raise DecError(
            f"PyTorch could not compile the network: {cause} Set SOLVER.COMPILE never."
        ) from None


def compile_parts(model: Segmenter, **options: Any) -> None:
    """Compile the encoder, each head and the loss, in place. No weight's name changes.

    Their shapes are the same in every pass and step, while HRDA's box between them moves.
    """
    options["dynamic"] = False
    model.backbone.compile(**options)
    for head in model.heads:
        head.layers = torch.compile(head.layers, **options)
    model.loss = torch.compile(model.loss, **options)  # type: ignore[method-assign]
