"""Folders that a command writes whole. A hidden record shows whether one has been edited since."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dec.data.media.images import read_header, write_png
from dec.data.media.listing import FOLDER_RECORD, suffix_of
from dec.data.media.provenance import would_replace, writer_of
from dec.utils.files import check_format_version, read_json, write_json
from dec.utils.hashing import file_digest

_FORMAT_VERSION = 1
_NOT_CONTENT = (FOLDER_RECORD, ".DS_Store", "Thumbs.db")


def record_of(folder: Path, kind: str) -> dict[str, Any]:
    """Empty unless the folder is one of this kind."""
    path = folder / FOLDER_RECORD
    record = read_json(path) if path.is_file() else {}
    if not isinstance(record, dict) or record.get("kind") != kind:
        return {}
    check_format_version(record.get("format_version", 1), _FORMAT_VERSION, path)
    return record


def refuse_to_replace_folder(folder: Path, kind: str) -> None:
    """Fail unless it is absent, empty, or just as it was written."""
    if folder.resolve() == Path.cwd():
        raise would_replace(folder, "it is the working directory")
    if folder.is_file():
        raise would_replace(folder, "it is a file")
    if folder.exists() and any(folder.iterdir()):
        if not (record := record_of(folder, kind)):
            raise would_replace(folder, "it holds other files")
        if record.get("files") != file_digests(folder):
            raise would_replace(folder, "it has been edited")


@contextmanager
def writing_folder(folder: Path, kind: str, facts: dict[str, Any]) -> Iterator[Path]:
    """Yield an empty folder, which takes the other's place once the block has filled it.

    The block may add to the `facts` of the record. An equal folder stays as it is.
    """
    refuse_to_replace_folder(folder, kind)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as temporary:
        (new := Path(temporary, "new")).mkdir()
        yield new
        record = {
            "format_version": _FORMAT_VERSION,
            "kind": kind,
            "files": file_digests(new),
            **facts,
        }
        if record != record_of(folder, kind):
            refuse_to_replace_folder(folder, kind)
            write_json(new / FOLDER_RECORD, record)
            if folder.exists():
                folder.rename(Path(temporary, "old"))
            new.rename(folder)


def file_digests(folder: Path) -> dict[str, str]:
    files = (x for x in folder.rglob("*") if x.is_file() and x.name not in _NOT_CONTENT)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in sorted(files)}


def save_image(folder: Path, name: str, rgb: np.ndarray, origin: str | None) -> Path:
    """Keep an image's very pixels: as its own file if every tool reads that alike, or as a PNG."""
    suffix = suffix_of(origin or "")
    # The copy of a marked file, such as a frame of `dec predict`, would not be taken for data.
    if origin and suffix in (".jpg", ".jpeg", ".png") and not writer_of(origin):
        header = read_header(origin)
        if header.orientation == 1 and not header.is_deep:
            folder.mkdir(parents=True, exist_ok=True)
            return shutil.copyfile(origin, folder / f"{name}{suffix}")
    write_png(folder / f"{name}.png", rgb)
    return folder / f"{name}.png"


def flat_name(name: str) -> str:
    """Labelling tools lose the folders of what is uploaded to them."""
    return name.replace("/", "_")


def unused_name(name: str, taken: set[str]) -> str:
    """It joins `taken`, in lower case, since some file systems do not tell the cases apart."""
    numbered = (f"{name}-{number}" if number > 1 else name for number in range(1, len(taken) + 2))
    unused = next(x for x in numbered if x.lower() not in taken)
    taken.add(unused.lower())
    return unused
