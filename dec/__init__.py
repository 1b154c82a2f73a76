"""Divide, Ensemble and Conquer: segmenters from synthetic labels and unlabelled real images."""

from importlib import import_module
from typing import Any

from dec.errors import how_to_install

__version__ = "0.3.0"

# Resolved on first use, so that `dec --help` loads no torch.
_HOMES = {
    "DecError": "dec.errors",
    "Predictor": "dec.inference",
    "add_dec_config": "dec.api",
    "correct": "dec.api",
    "load_config": "dec.api",
    "load_plugin": "dec.api",
    "run": "dec.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dec' has no attribute {name!r}")
    try:
        return getattr(import_module(_HOMES[name]), name)
    except ModuleNotFoundError as error:
        error.add_note(how_to_install(error))
        raise
