"""Turns what users can cause into a message and an exit status."""

import sys
from collections.abc import Callable

from dec.errors import DecError


def guarded(command: Callable[[], int]) -> int:
    try:
        return command()
    except DecError as error:
        message = str(error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        message = f"{place}{error.strerror or error}."
    except ModuleNotFoundError as error:
        if error.name not in ("detectron2", "torch", "cv2"):
            raise
        message = (
            f"{error.name} is not installed. Detectron2 is not on PyPI: get it, with PyTorch and "
            "OpenCV, by `conda install -c conda-forge detectron2 py-opencv`."
        )
    except KeyboardInterrupt:
        print("Interrupted. The same command continues from what was saved.", file=sys.stderr)
        return 130
    print(f"error: {message}", file=sys.stderr)
    return 1
