"""Short hashes of data and of files."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from dec.utils.files import cache_folder, write_text


def digest(content: Any) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def array_digest(array: np.ndarray) -> str:
    content = hashlib.sha256(str(array.shape).encode())
    content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()[:16]


def file_stamp(path: str | Path) -> str:
    """It changes whenever the file does, and costs no reading."""
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def cached_file_digest(path: Path) -> str:
    """The digest of a large file, which is read again only if it has changed or moved."""
    memo = cache_folder() / "digests" / digest([str(path.resolve()), file_stamp(path)])
    if not memo.exists():
        write_text(memo, file_digest(path))
    return memo.read_text()
