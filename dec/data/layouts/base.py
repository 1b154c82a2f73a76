"""What a layout answers about a folder: which files pair up, and what the label values mean."""

import csv
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from dec.data.encodings import Meaning, Value, spell
from dec.data.layouts.tree import Tree
from dec.data.media.listing import NamedFile, find_files
from dec.data.tables import Table
from dec.errors import DecError
from dec.utils.hashing import file_stamp

_MALFORMED = TypeError, ValueError, AttributeError, IndexError, OverflowError, zlib.error, csv.Error
WITHOUT_IMAGES = (
    "Export again with the images, or name their folder in dataset.yaml, as in "
    "'images: ../photos'. "
)


@dataclass(frozen=True)
class Item:
    """An image or a video."""

    name: str
    path: str
    split: str = ""  # "train", "val" or "test", if the tool's files say so
    needs_label: bool = True  # False where the tool leaves images unlabelled on purpose


@dataclass(frozen=True)
class Drawing:
    """A label that is no image file yet. It is drawn into the cache once."""

    origin: str  # in errors: the file that it comes from
    key: object  # plain data that changes whenever the label does
    draw: Callable[[], np.ndarray]  # H x W ids, of 8 or 16 bits

    @classmethod
    def of_file(cls, path: str, key: object, draw: Callable[[], np.ndarray]) -> "Drawing":
        """One that depends on a file, and on `key`."""
        return cls(path, [os.path.exists(path) and file_stamp(path), key], draw)


@dataclass(frozen=True)
class Mask:
    """A label file whose table need not be that of the next."""

    origin: str
    table: Table
    table_file: str


@dataclass
class Labels:
    files: Mapping[str, str | Drawing | Mask]  # by the name of the image
    table: Table = field(default_factory=dict)  # without one, dataset.yaml explains the values
    origin: str = "the layout's table"  # in errors
    # The tool's names for what nobody labelled, each with the classes that may take its pixels.
    unnamed: Mapping[str, Meaning] = field(default_factory=dict)
    drawn_on: str | None = None  # "upright", if the tool turns photos by their EXIF tag
    problems: list[str] = field(default_factory=list)

    @property
    def names_classes(self) -> bool:
        return bool(self.table) or any(isinstance(x, Mask) for x in self.files.values())


class Layout(ABC):
    """Only `labels` may open a label: a target's stay closed."""

    name: str  # in `dec check`
    most_unpaired = 0.0  # the share of images or labels that may lack a partner
    without_images = ""  # advice, for a folder that has none

    def __init__(self, tree: Tree) -> None:
        self.tree, self.description = tree, tree.description
        self.left_out: list[str] = []  # a line on each part that `images` passed over

    @cached_property
    def roots(self) -> list[str]:
        return sorted(set(self.find_roots()))

    @abstractmethod
    def find_roots(self) -> Iterable[str]:
        """The folders that have this layout, such as "" for the top and "run1/"; often none."""

    @abstractmethod
    def images(self) -> list[Item]:
        """Those of all splits."""

    @abstractmethod
    def labels(self) -> Labels:
        """Those of all splits, and their table."""

    def has_labels(self) -> bool:
        return True

    def has_splits(self) -> bool:
        """Whether folders named like splits are splits."""
        return True

    def image_places(self) -> dict[str, str]:
        """For an export that has no images: where each would lie, and what its label calls it."""
        return {}

    def given_images(self) -> list[NamedFile]:
        """Those in the folder that dataset.yaml names, which may lie anywhere."""
        if not (name := self.description.text("images")):
            return []
        base = self.description.dataset if name.startswith("..") else self.tree.folder
        folder = Path(os.path.normpath(base / os.path.expanduser(name)))
        if not (files := find_files(folder)):
            raise DecError(f"{self.description.file}: there are no images in {folder}.")
        return files


@contextmanager
def reading(path: str | Path, what: str) -> Iterator[None]:
    """While a tool's file is taken apart, anything unexpected is that file's fault."""
    try:
        yield
    except UnicodeError:
        raise DecError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except KeyError as error:
        raise DecError(f"{path} is not {what} that dec reads: it lacks {error}.") from None
    except _MALFORMED as error:
        raise DecError(f"{path} is not {what} that dec reads: {error}.") from None
    except OSError as error:
        raise DecError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_lines(path: str) -> list[str]:
    """Stripped, with the empty ones."""
    with reading(path, "a text file"):
        text = Path(path).read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        return [line.strip() for line in text.split("\n")]


def make_table(entries: Iterable[tuple[Value, str]], origin: str) -> dict[Value, str]:
    table: dict[Value, str] = {}
    for value, name in entries:
        if not name.strip():
            raise DecError(f"{origin} gives {spell(value)} no name.")
        if table.setdefault(value, name) != name:
            raise DecError(
                f"{origin} gives {spell(value)} to both '{table[value]}' and '{name}', so they "
                "cannot be told apart. Give each its own in the tool, and export again."
            )
    return table
