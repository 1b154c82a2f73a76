"""Files that are whole or absent."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dec.errors import DecError


@contextmanager
def atomic(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has written it.

    `sync` also makes the result survive a power cut, at a cost of milliseconds per file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        if sync:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path)  # a failed write names no file, or the temporary one
        raise
    finally:
        temporary.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Delete what a killed `atomic` left behind. The caller must own the folder."""
    for path in folder.glob(".*.partial"):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DecError(f"{path} is damaged: {error}.") from None


def check_format_version(found: object, supported: int, path: Path) -> None:
    if found not in range(1, supported + 1):
        raise DecError(
            f"{path} has format version {found}, and this release reads up to version {supported}. "
            "Upgrade dec."
        )


def cache_folder() -> Path:
    """Where dataset statistics and video frames go: never beside the data."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("DEC_CACHE") or Path(home, "dec")).absolute()
