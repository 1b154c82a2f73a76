"""Marks in the files that we write: who wrote them, and a checksum that shows an edit.

A command replaces a file only if it bears that command's mark and is unchanged. A marked file is
not taken for data.
"""

import hashlib
import io
import json
import mmap
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dec.data.media.images import open_image
from dec.division import Category
from dec.errors import DecError
from dec.utils.files import atomic
from dec.utils.hashing import array_digest
from dec.utils.threads import threaded_map

PREDICT, FUSE = "dec predict", "dec fuse"  # the commands whose masks are predictions
_REACH = 1024  # bytes from either end of a file, where the formats keep their comments
_BLANK = "0" * 16
_MARK = re.compile(
    rb"(?:(?<=Software\0)|(?<=\xff\xfe..)|(?<=free)|(?<=by )|(?<=content=\"))"  # as formats have it
    rb"(dec (?:predict|fuse|divide|submit|export|report)|dec(?=, checksum))"
    rb"(?:, checksum ([0-9a-f]{16}))?",
    re.DOTALL,
)


def mark(command: str) -> str:
    """The text to put near either end of a file. `seal` then fills in its checksum."""
    return f"by {command}, checksum {_BLANK}"


def seal(path: Path) -> None:
    with path.open("rb+") as file, mmap.mmap(file.fileno(), 0) as content:
        _seal(content)


def writer_of(path: str | Path) -> str:
    """The command whose mark a file bears; empty if it has none."""
    return _read_mark(path)[0]


def is_edited(path: str | Path) -> bool:
    """Whether a marked file's checksum shows a change."""
    _, checksum, start = _read_mark(path)
    if not checksum:
        return False
    if str(path).lower().endswith(".png"):  # by its pixels, which an optimiser leaves as they are
        with open_image(path) as image:
            return array_digest(np.asarray(image)) != checksum
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as content:
        content[start : start + len(_BLANK)] = _BLANK.encode()
        return _checksum(content) != checksum


def refuse_to_replace(paths: Iterable[Path], command: str) -> None:
    """Fail unless each file is absent, or is as the command wrote it."""

    def check(path: Path) -> None:
        writer, checksum, _ = _read_mark(path)
        if writer != command:
            raise would_replace(path, "it is not an earlier output of this command")
        if not checksum:
            raise would_replace(path, "it has no checksum to show that nobody has edited it")
        if is_edited(path):
            raise would_replace(path, "it has been edited")

    for _ in threaded_map(check, filter(Path.exists, paths)):
        pass


def would_replace(path: Path, reason: str) -> DecError:
    return DecError(f"{path} would be replaced, and {reason}. Move it, or choose another output.")


def encode_image(
    pixels: np.ndarray,
    suffix: str,
    command: str = "dec",
    facts: Mapping[str, Any] | None = None,
    palette: Sequence[Sequence[int]] = (),
) -> bytes:
    """H x W grey or H x W x 3 RGB bytes as a marked ".png" or ".jpg".

    A PNG can hold `facts`, and a `palette` of colours for its first values. The rest are black.
    """
    file, image = io.BytesIO(), Image.fromarray(pixels)
    if palette:
        image.putpalette(np.array(palette, np.uint8).tobytes().ljust(3 * 256, b"\0"))
    if suffix == ".jpg":
        image.save(file, "JPEG", quality=92, comment=mark(command))
        return bytes(_seal(bytearray(file.getvalue())))
    text = PngInfo()
    text.add_text("Software", f"{command}, checksum {array_digest(pixels)}")
    if facts:
        text.add_text("dec", json.dumps(facts), zip=True)
    image.save(file, "PNG", pnginfo=text, compress_level=1)
    return file.getvalue()


def write_image(
    path: Path,
    pixels: np.ndarray,
    command: str = "dec",
    facts: Mapping[str, Any] | None = None,
    palette: Sequence[Sequence[int]] = (),
) -> None:
    with atomic(path, sync=False) as temporary:
        temporary.write_bytes(encode_image(pixels, path.suffix, command, facts, palette))


def mask_facts(category: Category, source_classes: Sequence[str]) -> dict[str, Any]:
    """What a mask of class indices says of itself. `names` are those of its values."""
    facts = {"names": category.labels.names, "source_classes": source_classes}
    if category.labels.names == category.classes.names:
        return facts
    return facts | {"classes": category.classes.names, "category": category.member_names}


def read_facts(path: str | Path) -> dict[str, Any]:
    """The `facts` that a PNG file was written with; none for another file."""
    with open_image(path) as image:
        return dict(json.loads(image.info.get("dec", "{}")))


def _read_mark(path: str | Path) -> tuple[str, str, int]:
    """The command, the checksum, and where in the file that starts."""
    try:
        with open(path, "rb", buffering=0) as file:
            offset, head = 0, file.read(_REACH)
            found = [] if head.startswith(b"PK") else _marks(head)[:1]  # a zip starts with a member
            if not found and not head.startswith((b"\x89PNG", b"\xff\xd8")):
                offset = file.seek(max(file.seek(0, os.SEEK_END) - _REACH, 0))
                found = _marks(file.read())
    except OSError:
        return "", "", 0
    if not found:
        return "", "", 0
    return found[-1][1].decode(), (found[-1][2] or b"").decode(), offset + found[-1].start(2)


def _marks(content: bytes) -> list[re.Match[bytes]]:
    return list(_MARK.finditer(content)) if b"dec" in content else []


def _seal(content: Any) -> Any:
    blank = f"checksum {_BLANK}".encode()
    end = content.find(blank) + len(blank)
    content[end - len(_BLANK) : end] = _checksum(content).encode()
    return content


def _checksum(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[: len(_BLANK)]
