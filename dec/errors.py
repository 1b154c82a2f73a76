"""The error that users see as a message instead of a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class DecError(Exception):
    """A fault in the user's files, settings or machine. The message names the cause."""


def how_to_install(error: ModuleNotFoundError) -> str:
    if error.name in ("detectron2", "torch", "cv2"):
        return (
            f"{error.name} is not installed. Detectron2 is not on PyPI: get it, with PyTorch and "
            "OpenCV, by `conda install -c conda-forge detectron2 py-opencv`."
        )
    return f"{error.name} is not installed. Run `make setup`, or `pip install` dec again."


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
