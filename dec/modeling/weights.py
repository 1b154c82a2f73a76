"""Other people's weight files: fetched, read without running code, and loaded only if they fit."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from detectron2.utils.file_io import PathManager
from safetensors.torch import load_file
from torch import Tensor, nn

from dec.errors import DecError

Weights = dict[str, Tensor]

# iopath's telemetry prints a traceback after some dozens of calls.
PathManager.set_logging(False)


def is_remote(name: str) -> bool:
    return "://" in name or (name.startswith("timm/") and not Path(name).exists())


def fetch_weights(name: str) -> Path:
    """The local file of a path, a URL, `detectron2://...` or `timm/<name>` on Hugging Face."""
    if not is_remote(name):
        if not (path := Path(name).expanduser()).is_file():
            raise DecError(f"There is no weights file {path}.")
        return path
    try:
        if "://" in name:
            return Path(PathManager.get_local_path(name))
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(name, "model.safetensors")
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(name, "model.safetensors")
        )
    except Exception as error:  # each downloader has errors of its own
        raise DecError(
            f"The weights {name} cannot be downloaded ({str(error).strip().splitlines()[0]}). "
            "Fetch them elsewhere, and give the file in MODEL.BACKBONE.WEIGHTS."
        ) from None


def read_weights(path: Path) -> Weights:
    """The tensors of a .safetensors, Detectron2 .pkl or PyTorch file."""
    content: Any
    try:
        if path.suffix == ".pkl":
            with path.open("rb") as file:
                content = _ArraysOnly(file, encoding="latin1").load()
        elif path.suffix != ".safetensors":
            content = torch.load(path, map_location="cpu", weights_only=True)
        else:
            content = load_file(path)
        for wrapper in ("state_dict", "model"):
            content = content.get(wrapper, content)
        return {name: torch.as_tensor(value) for name, value in content.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise DecError(
            f"{path} is damaged, or holds more than weights ({type(error).__name__})."
        ) from None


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
    if found := [
        f"{len(names)} {kind} (such as {names[0]})" for kind, names in faults.items() if names
    ]:
        raise DecError(f"The weights in {origin} do not fit the model: {'; '.join(found)}.")
    for name in wanted:
        own[name].copy_(weights[name])


class _ArraysOnly(pickle.Unpickler):
    _ALLOWED = frozenset(
        {
            ("collections", "OrderedDict"),
            ("numpy", "dtype"),
            ("numpy", "ndarray"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.numeric", "_frombuffer"),
            ("_codecs", "encode"),
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in self._ALLOWED:
            raise pickle.UnpicklingError(f"{module}.{name}")
        return super().find_class(module, name)
