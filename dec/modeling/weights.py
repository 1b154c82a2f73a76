"""Other people's weight files: fetched, read without running code, and loaded only if they fit."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.utils.file_io import PathManager
from iopath.common.file_io import g_pathmgr
from safetensors.torch import load_file
from torch import Tensor, nn

from dec.errors import DecError
from dec.modeling.pickles import read_detectron2_file, read_torch_file

Weights = dict[str, Tensor]
Renaming = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]  # for `re.sub`, in order
_HUB_FILES = ("model.safetensors", "pytorch_model.bin")

# iopath's telemetry prints a traceback after some dozens of calls, and at its first download.
for _manager in (PathManager, g_pathmgr):
    _manager.set_logging(False)


def is_remote(name: str) -> bool:
    """Whether the name is a URL or a Hugging Face model, rather than a path."""
    if "://" in name:
        return True
    is_file_name = name.endswith((".safetensors", ".pth", ".pt", ".bin", ".pkl", ".ckpt"))
    is_hub_name = re.fullmatch(r"\w[\w-]*/[\w.-]+", name) is not None
    return is_hub_name and not is_file_name and not Path(name).exists()


def fetch_weights(name: str) -> Path:
    """The local file of a path, a URL, `detectron2://...` or a model's name on Hugging Face."""
    if not is_remote(name):
        path = Path(name).expanduser()
        for file in [path, *(path / hub_file for hub_file in _HUB_FILES)]:
            if file.is_file():
                return file
        raise DecError(f"There is no weights file {path}.")
    try:
        return Path(PathManager.get_local_path(name)) if "://" in name else _from_hub(name)
    except Exception as error:  # each downloader has errors of its own
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise DecError(
            f"The weights {name} cannot be downloaded ({cause}). Fetch them elsewhere, and give "
            "their file in MODEL.BACKBONE.WEIGHTS."
        ) from None


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    for file in _HUB_FILES:  # a cached copy needs no network
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return Path(cached)
    try:
        return Path(hf_hub_download(name, _HUB_FILES[0]))
    except EntryNotFoundError:
        return Path(hf_hub_download(name, _HUB_FILES[1]))


def read_weights(path: Path) -> Weights:
    """The tensors of a .safetensors, Detectron2 .pkl or PyTorch file."""
    readers: dict[str, Any] = {".safetensors": load_file, ".pkl": read_detectron2_file}
    try:
        content = readers.get(path.suffix, read_torch_file)(path)
        for wrapper in ("state_dict", "model"):
            content = content.get(wrapper, content)
        arrays = {n: x for n, x in content.items() if isinstance(x, Tensor | np.ndarray)}
        return {str(name): torch.as_tensor(array) for name, array in arrays.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise DecError(
            f"{path} is damaged, or is not a file of weights ({type(error).__name__})."
        ) from None


def rename(weights: Weights, rules: Renaming) -> Weights:
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    return renamed


def load_exactly(module: nn.Module, weights: Mapping[str, Tensor], origin: str) -> None:
    """Load weights, or fail if any is missing, left over or of another shape."""
    own = module.state_dict()
    # Batch norm's step counter affects nothing, and many files lack it.
    wanted, given = (
        {name for name in names if not name.endswith("num_batches_tracked")}
        for names in (own, weights)
    )
    faults = {
        "missing": sorted(wanted - given),
        "left over": sorted(given - wanted),
        "of another shape": [
            f"{name}, {list(weights[name].shape)} for {list(own[name].shape)}"
            for name in sorted(wanted & given)
            if weights[name].shape != own[name].shape
        ],
    }
    if found := [f"{len(x)} {kind} (such as {x[0]})" for kind, x in faults.items() if x]:
        raise DecError(f"The weights in {origin} do not fit the model: {'; '.join(found)}.")
    for name in own.keys() & weights.keys():
        own[name].copy_(weights[name])
