"""Finding the images and videos below a folder."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from dec.errors import DecError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"})


_LITTER_FOLDERS = frozenset({"__MACOSX", "@eaDir"})


def find_files(
    folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES, skip: Collection[str] = ()
) -> list[tuple[str, str]]:
    """The sorted (name, path) of each file below a folder; none if the folder is absent.

    A name is the path below the folder without the suffix. Hidden files are passed over, and so
    are the top-level folders in `skip`.
    """
    found: list[tuple[str, str]] = []

    def visit(path: str, prefix: str, ancestors: frozenset[str]) -> None:
        if (real := os.path.realpath(path)) in ancestors:  # a link that leads in a circle
            return
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _LITTER_FOLDERS:
                    continue
                stem, suffix = os.path.splitext(entry.name)
                if entry.is_dir():
                    if prefix + entry.name not in skip:
                        visit(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
                elif suffix.lower() in suffixes:
                    found.append((prefix + stem, entry.path))

    if folder.is_dir():
        visit(str(folder), "", frozenset())
    return sorted(found)


def by_name(files: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Index paths by name, refusing two files of one name, such as a.jpg and a.png."""
    paths: dict[str, str] = {}
    for name, path in files:
        if paths.setdefault(name, path) != path:
            raise DecError(f"{paths[name]} and {path} have the same name, '{name}'. Rename one.")
    return paths


def pairing_key(name: str) -> str:
    """macOS stores accents in file names apart from their letters; other systems join them."""
    return unicodedata.normalize("NFC", name)
