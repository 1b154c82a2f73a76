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
from dec.utils.memory import explaining_out_of_memory, is_out_of_memory

_OR_THE_CPU = "or choose the CPU with MODEL.DEVICE cpu or --device cpu."
_REINSTALL = f"Install a build for this GPU and driver (see docs/installing.md), {_OR_THE_CPU}"


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() or _has_gpu() else "cpu"


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the CUDA GPU if the machine has one, usable or not.

    "cuda:N" becomes the current GPU. Where processes share a stage, each keeps its own instead.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise DecError(f"The device is '{name}', but must be auto, cpu, cuda, cuda:N or mps.")
    if name == "cpu" or (name == "auto" and default_device() == "cpu"):
        return torch.device("cpu")
    if name != "mps":
        return _working_gpu(name)
    if not torch.backends.mps.is_available():
        raise DecError(
            f"The device is 'mps', but PyTorch {torch.__version__} finds no Apple GPU. Use a Mac "
            f"with Apple silicon and an arm64 Python, {_OR_THE_CPU}"
        )
    return torch.device("mps")


def _working_gpu(name: str) -> torch.device:
    if not torch.cuda.is_available():
        build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "a CPU build"
        subject = "This machine has a GPU" if name == "auto" else f"The device is '{name}'"
        raise DecError(
            f"{subject}, but PyTorch {torch.__version__} ({build}) finds none it can use. "
            f"{_REINSTALL}"
        )
    shares = torch.distributed.is_initialized() and torch.distributed.get_world_size() > 1
    device = torch.device("cuda" if name == "auto" or shares else name)
    if (device.index or 0) >= (count := torch.cuda.device_count()):
        raise DecError(f"The device is '{name}', but the last GPU here is cuda:{count - 1}.")
    try:
        if device.index is not None:  # pinned memory and the choice of precision go by it
            torch.cuda.set_device(device)
        # A build without kernels for this GPU fails only when one runs.
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        cause = str(error).splitlines()[0]
        is_taken = is_out_of_memory(error) or "busy or unavailable" in cause
        wait = f"Other programs have taken it: see nvidia-smi. Name another GPU, {_OR_THE_CPU}"
        remedy = wait if is_taken else _REINSTALL
        raise DecError(f"PyTorch cannot use {device}: {cause}. {remedy}") from None
    return device


def half_type(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that the device computes in. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else None


def mixed_precision(device: torch.device, enabled: bool) -> AbstractContextManager[object]:
    half = half_type(device) if enabled else None
    return torch.autocast(device.type, half, enabled=half is not None)


def gradient_scaler(device: torch.device, mixed: bool) -> torch.amp.GradScaler:
    """It does nothing unless `mixed_precision` gives float16."""
    return torch.amp.GradScaler(device.type, enabled=mixed and half_type(device) == torch.float16)


def upload(values: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy from the CPU without waiting, except to mps, which may read them once they are freed."""
    return values.to(device, non_blocking=device.type == "cuda")


def tuned_convolutions(enabled: bool) -> AbstractContextManager[None]:
    """cuDNN times its algorithms for each new shape: good for crops, bad for mixed images."""
    return _cudnn("benchmark", enabled)


def exact_convolutions() -> AbstractContextManager[None]:
    """By default, cuDNN rounds float32 inputs to TF32's 10 bits on Ampere and later."""
    return _cudnn("allow_tf32", False)


@contextmanager
def _cudnn(flag: str, value: bool) -> Iterator[None]:
    before = getattr(torch.backends.cudnn, flag)
    setattr(torch.backends.cudnn, flag, value)
    try:
        yield
    finally:
        setattr(torch.backends.cudnn, flag, before)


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
        exact_convolutions(),
        explaining_out_of_memory(remedy),
        mixed_precision(device, mixed),
    ):
        yield


def _has_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False)
    return listed.stdout.startswith(b"GPU ") or b"version mismatch" in listed.stdout
