"""Reading pickled weight files without running their code.

Published checkpoints pickle their authors' config objects beside the tensors, so PyTorch's
`weights_only` refuses them. Here every name but those that build tensors loads as an inert object.
"""

import pickle
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, ClassVar

import torch


class _Inert:
    """Takes whatever a pickle does to an object, and keeps none of it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "_Inert":
        return super().__new__(cls)

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class _TensorsOnly(pickle.Unpickler):
    allowed: ClassVar = {
        "collections.OrderedDict",
        "torch._utils._rebuild_parameter",
        "torch._utils._rebuild_tensor_v2",
    }

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if f"{module}.{name}" in self.allowed:
            return super().find_class(module, name)
        return type("Inert", (_Inert,), {})  # a class of its own, in case the pickle alters it


class _ArraysOnly(_TensorsOnly):
    allowed: ClassVar = {
        "_codecs.encode",
        "collections.OrderedDict",
        "numpy._core.multiarray._reconstruct",
        "numpy._core.numeric._frombuffer",
        "numpy.dtype",
        "numpy.ndarray",
    }


def read_torch_file(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise ValueError("TorchScript is code")  # torch.load would hand it to torch.jit

    def load(file: BinaryIO, **options: Any) -> Any:
        return _TensorsOnly(file, **options).load()

    module = SimpleNamespace(__name__=__name__, Unpickler=_TensorsOnly, load=load)
    return torch.load(path, map_location="cpu", pickle_module=module, weights_only=False)


def read_detectron2_file(path: Path) -> Any:
    with path.open("rb") as file:
        return _ArraysOnly(file, encoding="latin1").load()
