"""Which device to run on, and in what precision."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from dec.errors import DecError
from dec.utils.memory import explaining_out_of_memory

_REMEDY = (
    "Install a CUDA build that suits the GPU and its driver (see the README), or choose the CPU "
    "with MODEL.DEVICE cpu or --device cpu."
)


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() or _has_gpu() else "cpu"


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the GPU if the machine has one, usable or not."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise DecError(f"The device is '{name}', but must be auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and default_device() == "cpu"):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "a CPU build"
        subject = "This machine has a GPU" if name == "auto" else f"The device is '{name}'"
        raise DecError(
            f"{subject}, but PyTorch {torch.__version__} ({build}) finds none it can use. {_REMEDY}"
        )
    device = torch.device("cuda" if name == "auto" else name)
    try:  # a build without kernels for this GPU fails only when one runs
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        raise DecError(
            f"PyTorch cannot use {device}: {str(error).splitlines()[0]}. {_REMEDY}"
        ) from None
    return device


def mixed_precision(device: torch.device, enabled: bool) -> AbstractContextManager[object]:
    """bfloat16 where the device has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and native)


@contextmanager
def tuned_convolutions(enabled: bool) -> Iterator[None]:
    """cuDNN times its algorithms for each new shape: good for crops, bad for mixed images."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, enabled
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


@contextmanager
def predicting(device: torch.device, mixed: bool = False) -> Iterator[None]:
    """No gradients, and nothing that is tuned or compiled anew for each size of image."""
    remedy = "Lower INPUT.TEST.BOX or INPUT.TEST.SCALE, or set a sliding INPUT.TEST.WINDOW."
    # Importing the compiler takes a second, and before that nothing can be compiled.
    eager = torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else None
    with (
        eager or nullcontext(),
        torch.no_grad(),
        tuned_convolutions(False),
        explaining_out_of_memory(remedy),
        mixed_precision(device, mixed),
    ):
        yield


def _has_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False)
    return listed.stdout.startswith(b"GPU ") or b"version mismatch" in listed.stdout
