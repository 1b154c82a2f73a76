"""Which of a folder's splits serves a role."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dec.data.layouts.base import Item

TRAIN, VAL, TEST, ALL = "train", "val", "test", "all"
_SPELLINGS = re.compile(r"(?i)(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:20\d\d)?")
_PREFERENCES = {TRAIN: (TRAIN, VAL, TEST), VAL: (VAL, TEST, TRAIN), TEST: (TEST, VAL, TRAIN)}


@cache
def split_named(*words: str) -> str:
    """The split that the first such word names: 'valid' and 'val2017' are 'val'."""
    match = next(filter(None, map(_SPELLINGS.fullmatch, words)), None)
    return match[match.lastindex or 0].lower() if match else ""


def by_folder(items: Sequence["Item"]) -> list["Item"]:
    """With the splits that their folders name, unless some lie outside and the tool names none."""
    splits = [item.split or split_named(*item.name.split("/")[:-1]) for item in items]
    if not all(splits) and not any(item.split for item in items):
        return list(items)
    return [replace(item, split=split) for item, split in zip(items, splits, strict=True)]


def choose(wanted: str, present: Collection[str]) -> str:
    """The split that fits best, or ALL."""
    if wanted == ALL or not present:
        return ALL
    return next(split for split in _PREFERENCES[wanted] if split in present)
