"""The raw values in label files, before any table gives them a meaning."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from dec.data.encodings import Value
from dec.data.media.images import (
    check_size,
    deep_values,
    has_deep_values,
    naming_faults,
    open_image,
)
from dec.data.media.listing import suffix_of
from dec.errors import DecError

ARRAY_SUFFIX = ".npy"


def is_array(path: str) -> bool:
    return suffix_of(path) == ARRAY_SUFFIX


def read_array(path: str) -> np.ndarray:
    """The H x W ids or H x W x C channels of a .npy file, as bytes if they fit."""
    with naming_faults(path):
        values = np.asarray(np.lib.format.open_memmap(path, "r"))  # not read until it is checked
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    is_image = values.ndim > 1 and values.shape[2:] in [(), (3,), (4,)] and values.size
    if not is_image or values.dtype.kind not in "biuf":
        raise DecError(
            f"{path} holds {values.dtype} of the shape {values.shape}, but a label is H x W ids."
        )
    check_size(path, values.shape[:2])
    fits = values.dtype.kind != "f" and values.min() >= 0 and values.max() < 256
    return np.array(values, np.uint8 if fits else None, order="C")


def read_values(path: str, palette_colors: bool = False) -> np.ndarray:
    """H x W ids, or H x W x C colours with their alpha, as they are stored."""
    if is_array(path):
        return read_array(path)
    with open_image(path) as file:
        refuse_lossy(file, path)
        if file.mode in ("P", "PA") and palette_colors:
            return np.asarray(file.convert("RGBA"))
        if has_deep_values(file):
            return deep_values(file, path)
        values = np.asarray(file.getchannel(0) if file.mode in ("LA", "PA") else file)
        return values.astype(np.uint8, copy=False)


def distinct_values(values: np.ndarray) -> list[Value]:
    """Those of H x W ids or H x W x C colours."""
    return _runs(values)[0]


def look_up(values: np.ndarray, table: Mapping[Value, int], missing: int) -> np.ndarray:
    """H x W ids or H x W x C colours as H x W entries of a table. An RGB key fits any alpha."""
    distinct, order, lengths = _runs(values)
    entries = [next((table[k] for k in _keys(x) if k in table), missing) for x in distinct]
    depth = np.uint8 if max(entries) < 256 else np.uint16
    return np.repeat(np.array(entries, depth)[order], lengths).reshape(values.shape[:2])


def count_values(mask: np.ndarray) -> np.ndarray:
    """The 256 counts of the values in H x W bytes."""
    return np.array(Image.fromarray(mask).histogram())


def refuse_lossy(file: ImageFile, path: str) -> None:
    if lossy := _lossy_format(file, path):
        raise DecError(
            f"{path} is {lossy} label, whose values have been altered. Export it again from its "
            "origin as PNG."
        )


def _runs(values: np.ndarray) -> tuple[list[Value], np.ndarray, np.ndarray]:
    """The distinct values, and each run's place among them and length. Labels have few runs."""
    rows = np.ascontiguousarray(values).reshape(values.shape[0] * values.shape[1], -1)
    width = rows.shape[1] * rows.itemsize
    pixels = rows.view(f"u{width}" if width in (1, 2, 4, 8) else f"V{width}")[:, 0]
    starts = np.flatnonzero(np.append(True, pixels[1:] != pixels[:-1]))
    _, first, order = np.unique(pixels[starts], return_index=True, return_inverse=True)
    distinct = [tuple(x) if len(x) > 1 else x[0] for x in rows[starts[first]].tolist()]
    return distinct, order, np.diff(starts, append=len(pixels))


def _keys(value: Value) -> list[Value]:
    if not isinstance(value, tuple):
        return [value, (value,) * 3]
    is_id = len(set(value[:3])) == 1 or value[1:] == (0, 0, 0)  # a grey, or a 32-bit id's bytes
    return [(*value, 255)[:4], value[:3], *value[:is_id]]


def _lossy_format(file: ImageFile, path: str) -> str:
    if file.format in ("JPEG", "MPO") or "jpeg" in str(file.info.get("compression")):
        return "a JPEG"
    if file.format == "WEBP":  # Pillow does not say, but the name of the pixels' chunk does
        content, at = Path(path).read_bytes(), 12
        while at < len(content) and not content.startswith(b"VP8L", at):
            at += 8 + (int.from_bytes(content[at + 4 : at + 8], "little") + 1) // 2 * 2
        return "" if at < len(content) else "a lossy WebP"
    if file.format in ("AVIF", "HEIF", "JPEG2000"):
        return f"a lossy {file.format}"
    return "a CMYK" if file.mode == "CMYK" else ""
