"""The error that users see as a message instead of a traceback."""

import difflib
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path


class DecError(Exception):
    """A fault in the user's files, settings or machine. The message names the cause."""


def how_to_install(error: ModuleNotFoundError) -> str:
    missing = f"{error.name} is not installed."
    if error.name not in ("detectron2", "torch"):
        return f"{missing} Run `make setup`, or `pip install` dec again."
    if not find_spec("torch"):
        return f"{missing} Run `make setup`, or install PyTorch and then see docs/installing.md."
    if any(Path(sys.prefix, "conda-meta").glob("pytorch-[0-9]*.json")):
        return f"{missing} Get it with `conda install -c conda-forge detectron2`."
    return (
        f"{missing} It is not on PyPI. This builds it, and keeps your PyTorch:\n  "
        f"CUDA_VISIBLE_DEVICES= {shlex.quote(sys.executable)} -m pip install --no-build-isolation "
        "git+https://github.com/facebookresearch/detectron2.git"
    )


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or nothing when none is close."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""


def one_of(word: str, known: Iterable[str], what: str) -> str:
    """Return `word` if it is known; otherwise fail with the choices."""
    choices = list(known)
    if word not in choices:
        raise DecError(f"{what} is '{word}', but must be one of: {', '.join(choices)}.")
    return word


def indented(lines: Sequence[str], most: int = 10) -> str:
    """The first lines of a list, to go under a message, with a count of the rest."""
    rest = [f"... and {len(lines) - most:,} more"] if len(lines) > most else []
    return "".join(f"\n  {line}" for line in [*lines[:most], *rest])
