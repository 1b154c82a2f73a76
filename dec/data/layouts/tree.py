"""A folder's files, listed once for all the layouts that look at it."""

import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dec.data.description import Description
from dec.data.media.listing import IMAGE_SUFFIXES, NamedFile, find_files


@dataclass
class Tree:
    """Files are paths below `folder`, with "/". A folder is "" for the top, or ends with "/"."""

    folder: Path
    description: Description
    labelled: bool  # whether the role has labels. If not, no label may be opened.
    files: list[str]  # sorted

    @classmethod
    def of(cls, folder: Path, description: Description, labelled: bool = False) -> "Tree":
        names = os.listdir(folder) if folder.is_dir() and not labelled else []
        closed = [x for x in names if x.lower() == "labels" or x == description.text("labels")]
        files = [
            name + os.path.splitext(path)[1] for name, path in find_files(folder, None, closed)
        ]
        return cls(folder, description, labelled, sorted(files))

    def path(self, file: str) -> str:
        return f"{self.folder}/{file}"

    def __contains__(self, file: str) -> bool:
        index = bisect_left(self.files, file)
        return self.files[index : index + 1] == [file]

    def below(self, folder: str) -> list[str]:
        end = bisect_left(self.files, folder + "\U0010ffff")
        return self.files[bisect_left(self.files, folder) : end]

    def ending(self, ending: str) -> list[str]:
        return [file for file in self.files if file.endswith(ending)]

    def called(self, name: str) -> list[str]:
        """The files of this name, in any folder."""
        return [file for file in self.ending(name) if file == folder_of(file) + name]

    def named(self, folder: str, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[NamedFile]:
        """The files below a folder, named by their path below it without the suffix."""
        parts = ((file, *split_suffix(file)) for file in self.below(folder))
        start, top = len(folder), self.path("")
        return sorted((stem[start:], top + file) for file, stem, x in parts if x in suffixes)

    def without(self, folders: Iterable[str]) -> "Tree":
        gone = {file for folder in folders for file in self.below(folder)}
        return replace(self, files=[file for file in self.files if file not in gone])

    @cached_property
    def folders(self) -> list[str]:
        """Those with a file somewhere below them."""
        return sorted({x for folder in set(map(folder_of, self.files)) for x in upwards(folder)})

    def summary(self) -> str:
        kinds = Counter((re.sub(r"\d+", "*", folder_of(x)), split_suffix(x)[1]) for x in self.files)
        listed = [f"{count:,} x {folder}*{x}" for (folder, x), count in kinds.most_common(8)]
        return ", ".join(listed) + (" and more" if len(kinds) > 8 else "") or "no files"


def split_suffix(file: str) -> tuple[str, str]:
    """The path without its suffix, and the suffix in lower case."""
    dot = file.rfind(".")
    return (file[:dot], file[dot:].lower()) if dot > file.rfind("/") + 1 else (file, "")


def folder_of(path: str) -> str:
    """The folder that holds a file or a folder."""
    return path[: path.rfind("/", 0, -1) + 1]


def last_part(path: str) -> str:
    return path[len(folder_of(path)) :].rstrip("/")


def upwards(folder: str) -> Iterator[str]:
    """A folder, and each above it."""
    yield folder
    while folder:
        yield (folder := folder_of(folder))
