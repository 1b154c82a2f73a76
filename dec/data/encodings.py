"""What the values in a dataset's label files mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dec.classes import CITYSCAPES, Color

Meaning = tuple[str, ...]  # no class: ignore; one class; several: a coarser class
CHANNELS = ("red", "green", "blue")


@dataclass(frozen=True)
class Encoding:
    """Label values and their classes, by name, so that it holds for any recipe's class order."""

    name: str  # in results
    origin: str  # in errors: the file or dataset that defines it
    ids: Mapping[int, Meaning] = field(default_factory=dict)
    colors: Mapping[Color, Meaning] = field(default_factory=dict)
    channel: str | None = None  # the one channel of an RGB file that holds the ids
    is_class_indices: bool = False  # ids count the recipe's own classes, and 255 is ignore
    # A standard table may name classes that a recipe lacks, and their pixels are then ignored.
    # In a user's table such a name is a mistake.
    is_standard: bool = False
    # For a photo with an EXIF turn, the pixels that the label fits: "upright" or "stored". Without
    # this, the label's shape must show it.
    drawn_on: str | None = None
    trusts_indices: bool = False  # a palette label's indices are the ids, whatever their colours
    # What to do about a value that it does not list.
    advice: str = "In dataset.yaml, list it under 'values', or set 'encoding' or 'channel'."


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
    "others, set 'values', 'encoding' or 'channel' in dataset.yaml.",
)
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

NAMED_ENCODINGS = {
    encoding.name: encoding
    for encoding in (TRAIN_IDS, CITYSCAPES_IDS, CITYSCAPES_COLORS, CITYSCAPES_TRAIN_IDS)
}
