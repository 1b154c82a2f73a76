"""What the values in a dataset's label files mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from dec.classes import CITYSCAPES, Classes, Color, parse_color

Value = int | tuple[int, ...]  # an id, or a colour with or without its alpha
Meaning = tuple[str, ...]  # no class: ignore; one class; several: a coarser class
CHANNELS = ("red", "green", "blue")
BACKGROUND = "background"  # the class of the pixels that no shape covers
BINARY_CLASSES = (BACKGROUND, "foreground")  # of labels that hold 0 and 255, and name neither


@dataclass(frozen=True)
class Encoding:
    """Label values and their classes, by name, so that it holds for any recipe's class order."""

    name: str  # in results
    origin: str  # in errors: the file or dataset that defines it
    ids: Mapping[int, Meaning] = field(default_factory=dict)
    colors: Mapping[tuple[int, ...], Meaning] = field(default_factory=dict)
    channel: str | None = None  # the one channel of an RGB file that holds the ids
    is_class_indices: bool = False  # ids count the recipe's own classes, and 255 is ignore
    first_id: int = 0  # of those. If it is 1, then 0 is ignore too.
    is_binary: bool = False  # the labels hold 0 and 255 alone, which are a run's two classes
    # A standard table may name classes that a recipe lacks, and their pixels are then ignored.
    # In a user's table such a name is a mistake.
    is_standard: bool = False
    by_user: frozenset[str] = frozenset()  # the names that dataset.yaml adds to a standard table
    is_tools: bool = False  # a tool's table may name classes that a run lacks, if no pixel has them
    # If a run lacks one of these names, the first of its meaning that the run has takes the pixels.
    # Without any, they are ignored.
    fallbacks: Mapping[str, Meaning] = field(default_factory=dict)
    unnamed: frozenset[str] = frozenset()  # names that are a run's class only if its recipe says so
    # For a photo with an EXIF turn, the pixels that the label fits: "upright" or "stored". Without
    # this, the label's shape must show it.
    drawn_on: str | None = None
    trusts_indices: bool = False  # a palette label's indices are the ids, whatever their colours
    # What to do about a value that it does not list.
    advice: str = "In dataset.yaml, list it under 'values', or set 'encoding' or 'channel'."

    @property
    def values(self) -> dict[Value, Meaning]:
        return dict([*self.ids.items(), *self.colors.items()])

    @property
    def names(self) -> list[str]:
        """In the table's order."""
        return list(dict.fromkeys(name for meaning in self.values.values() for name in meaning))

    def adding(self, values: Mapping[Value, Meaning], by_user: bool = False) -> "Encoding":
        names = {name for meaning in values.values() for name in meaning if by_user}
        return replace(
            self,
            ids={**self.ids, **{v: x for v, x in values.items() if isinstance(v, int)}},
            colors={**self.colors, **{v: x for v, x in values.items() if isinstance(v, tuple)}},
            by_user=self.by_user | names,
            unnamed=self.unnamed - names,
        )

    def in_classes(self, name: str, classes: Classes) -> Meaning:
        """What one of its names means in a run: itself, unless a rule above says otherwise."""
        if name in classes or name in self.by_user:
            return (name,)
        if name in self.fallbacks or self.is_standard:
            # Cityscapes' classes may be a default, which says nothing of what a tool left blank.
            is_default = self.is_tools and classes.names == CITYSCAPES.names
            others = () if is_default else self.fallbacks.get(name, ())
            return tuple(other for other in others if other in classes)[:1]
        parts = tuple(part for part in name.split(",") if self.is_tools and part in classes)
        return parts if len(parts) == 1 else (name,)  # an object may have several names


@lru_cache(maxsize=4096)
def parse_value(text: str) -> Value | None:
    """An id up to 65535, or a colour as `parse_color` reads it, perhaps with an alpha."""
    if text.isdecimal():
        return int(text) if len(text) < 10 and int(text) < 2**16 else None
    rgba = re.fullmatch(r"(.*\d)[,\s]+(\d{1,3})", text.strip("[]() "))
    if rgba and (color := parse_color(rgba[1])) and int(rgba[2]) < 256:
        return *color, int(rgba[2])
    return parse_color(text)


def spell(value: Value) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def standard_ids(name: str, count: int, ids_per_class: Mapping[str, list[int]]) -> Encoding:
    """A public table of `count` ids. Those that it gives no class, and 255, are ignored."""
    ids: dict[int, Meaning] = dict.fromkeys([*range(count), 255], ())
    ids |= {value: (label,) for label, values in ids_per_class.items() for value in values}
    return Encoding(name, f"the encoding '{name}'", ids, is_standard=True)


def in_class_order(*ids: int | list[int]) -> dict[str, list[int]]:
    """Pair one id or list of ids with each of Cityscapes' 19 classes."""
    lists = [value if isinstance(value, list) else [value] for value in ids]
    return dict(zip(CITYSCAPES.names, lists, strict=True))


TRAIN_IDS = Encoding(
    "train-ids",
    "the encoding 'train-ids'",
    is_class_indices=True,
    advice="Its values are indices of the recipe's classes (--config-file), and 255. For "
    "others, name them under 'values' in dataset.yaml, or set 'encoding' there. If the first "
    "class is 1, write 'first_id: 1'.",
)
BINARY = replace(TRAIN_IDS, name="0-and-255", is_binary=True)
CITYSCAPES_TRAIN_IDS = standard_ids("cityscapes-train-ids", 19, in_class_order(*range(19)))
# Cityscapes' own ids end at 33. GTA5 adds 34, for licence plates.
CITYSCAPES_IDS = standard_ids(
    "cityscapes-ids", 35, in_class_order(7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33)
)

_VOID_COLORS: list[Color] = [
    (0, 0, 0),
    (20, 20, 20),  # GTA5's "static"
    (111, 74, 0),
    (81, 0, 81),
    (250, 170, 160),
    (230, 150, 140),
    (180, 165, 180),
    (150, 100, 100),
    (150, 120, 90),
    (0, 0, 90),
    (0, 0, 110),
]
CITYSCAPES_COLORS = Encoding(
    "cityscapes-colors",
    "the encoding 'cityscapes-colors'",
    colors={
        **dict.fromkeys(_VOID_COLORS, ()),
        **{color: (name,) for name, color in zip(CITYSCAPES.names, CITYSCAPES.colors, strict=True)},
    },
    is_standard=True,
)
