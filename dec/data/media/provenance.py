"""A command signs the files that it writes, and replaces no file without its signature."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dec.errors import DecError
from dec.utils.files import atomic

_REACH = 1024  # bytes from either end of a file, where the formats keep their comments


def is_signed(path: str | Path, signature: str) -> bool:
    try:
        with open(path, "rb") as file:
            head = file.read(_REACH)
            file.seek(max(file.seek(0, os.SEEK_END) - _REACH, 0))
            return signature.encode() in head + file.read()
    except OSError:
        return False


def refuse_to_replace(paths: Iterable[Path], signature: str) -> None:
    """A mask has the name of its image and of its label, so a slip could destroy either."""
    for path in paths:
        if path.exists() and not is_signed(path, signature):
            raise DecError(
                f"{path} would be replaced, and it is not an earlier output of this command. "
                "Choose another output."
            )


def encode_image(pixels: np.ndarray, suffix: str, signature: str = "") -> bytes:
    """H x W grey or H x W x 3 RGB bytes as a ".png" or ".jpg" file."""
    file, image = io.BytesIO(), Image.fromarray(pixels)
    if suffix == ".jpg":
        image.save(file, "JPEG", quality=92, comment=signature)
    else:
        text = PngInfo()
        text.add_text("Software", signature)
        image.save(file, "PNG", pnginfo=text, compress_level=1)
    return file.getvalue()


def write_image(path: Path, pixels: np.ndarray, signature: str) -> None:
    with atomic(path, sync=False) as temporary:
        temporary.write_bytes(encode_image(pixels, path.suffix, signature))
