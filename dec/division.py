"""Divisions of the classes into categories, and each category's lookup table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dec.classes import IGNORE, Classes
from dec.errors import DecError

OTHER = "other category"

# Table I of the paper, by the letters that name its merges in Table IV.
_TABLE_I = {
    "B": ("background", "road, sidewalk, building, wall, fence, vegetation, terrain, sky"),
    "V": ("vehicle", "car, truck, bus, train"),
    "H": ("human", "person, rider, motorcycle, bicycle"),
    "T": ("traffic", "traffic light, traffic sign, pole"),
}
_TABLE_VII = {
    "random-1": (
        "pole, train, terrain, traffic light, truck, bicycle, road, wall",
        "motorcycle, sky, person, building",
        "vegetation, traffic sign, sidewalk, fence",
        "bus, rider, car",
    ),
    "random-2": (
        "bicycle, traffic sign, person, fence, truck, sidewalk, car, traffic light",
        "rider, pole, building, terrain",
        "bus, motorcycle, wall, train",
        "road, vegetation, sky",
    ),
    "random-3": (
        "motorcycle, pole, bus, traffic sign, sky, terrain, sidewalk, fence",
        "car, train, truck, wall",
        "person, traffic light, rider, building",
        "vegetation, bicycle, road",
    ),
    "random-4": (
        "rider, traffic light, motorcycle, car, truck, traffic sign, pole, vegetation",
        "wall, road, bicycle, sky",
        "bus, person, train, building",
        "sidewalk, fence, terrain",
    ),
}


def folder_name(category: str) -> str:
    """A category's name as the folder of its stages or masks."""
    return re.sub(r"\W+", "-", category).lower()


@dataclass(frozen=True)
class Category:
    """The classes that one model tells apart.

    Label i of the model is `members[i]`, and one more label, "other category", stands for the rest.
    An undivided model's category has all the classes and no such label.
    """

    classes: Classes
    members: tuple[int, ...]

    @classmethod
    def of(cls, classes: Classes, names: Sequence[object], where: str) -> "Category":
        """The category of these names; of all classes when there are none."""
        return cls(classes, tuple(classes.index(name, where) for name in names or classes.names))

    @classmethod
    def from_config(cls, cfg: Any) -> "Category":
        category = cls.of(Classes.from_config(cfg), cfg.MODEL.CATEGORY, "MODEL.CATEGORY")
        stated, count = cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES, len(category.classes)
        if stated not in (0, count, len(category.labels)):
            raise DecError(
                f"MODEL.SEM_SEG_HEAD.NUM_CLASSES is {stated}, but there are {count} classes. Name "
                "the classes in CLASSES.NAMES, and leave their number out."
            )
        return category

    @property
    def member_names(self) -> list[str]:
        return [self.classes.names[member] for member in self.members]

    @property
    def labels(self) -> Classes:
        """What the model predicts. "Other category" is white, as in the paper's figures."""
        names = tuple(self.member_names)
        colors = tuple(self.classes.colors[member] for member in self.members)
        if len(self.members) == len(self.classes):
            return Classes(names, colors)
        return Classes((*names, OTHER), (*colors, (255, 255, 255)))

    @property
    def lookup(self) -> np.ndarray:
        """256 bytes that turn a class index into the model's label. Ignore stays ignore."""
        table = np.full(256, IGNORE, np.uint8)
        table[: len(self.classes)] = len(self.members)
        table[list(self.members)] = range(len(self.members))
        return table


@dataclass(frozen=True)
class Division:
    """Named categories that hold every class exactly once."""

    classes: Classes
    categories: dict[str, Category]

    @classmethod
    def of(
        cls, classes: Classes, groups: Mapping[str, Any], where: str = "DEC.CATEGORIES"
    ) -> "Division":
        """Check a mapping from category names to lists of class names."""
        if len(groups) < 2:
            raise DecError(f"{where}: a division needs at least two categories.")
        categories = {}
        for name, members in groups.items():
            if not members:
                raise DecError(f"{where}: category '{name}' has no classes.")
            names = members if isinstance(members, list | tuple) else str(members).split(",")
            categories[name] = Category.of(classes, names, f"{where}, category '{name}'")
        uses = Counter(member for category in categories.values() for member in category.members)
        if repeated := [classes.names[index] for index, count in uses.items() if count > 1]:
            raise DecError(f"{where} repeats {', '.join(repeated)}. A class has one category.")
        if missed := [name for index, name in enumerate(classes.names) if index not in uses]:
            raise DecError(f"{where} misses {', '.join(missed)}. Every class needs a category.")
        return cls(classes, categories)

    @classmethod
    def named(cls, classes: Classes, name: str) -> "Division":
        """One of the paper's divisions: `B+V+H+T`, a merge such as `BV+HT`, or `random-1`."""
        where = f"DEC.DIVISION '{name}'"
        if name == "auto":
            raise DecError(f"{where} is chosen by a run. Use that run's config.yaml or its model.")
        if name in _TABLE_VII:
            groups = {f"group{i + 1}": members for i, members in enumerate(_TABLE_VII[name])}
            return cls.of(classes, groups, where)
        parts = name.upper().replace(" ", "").split("+")
        if sorted("".join(parts)) != sorted(_TABLE_I):
            raise DecError(
                f"{where} must use each of B, V, H and T once, as in B+V+H+T or BV+HT, or be one "
                f"of {', '.join(_TABLE_VII)}. Give your own division in DEC.CATEGORIES."
            )
        merged = [[_TABLE_I[letter] for letter in _TABLE_I if letter in part] for part in parts]
        groups = {
            "-".join(title for title, _ in part): ",".join(members for _, members in part)
            for part in merged
        }
        return cls.of(classes, groups, where)

    @classmethod
    def from_config(cls, cfg: Any) -> "Division | None":
        """The recipe's division; None for a recipe of one undivided model."""
        classes = Classes.from_config(cfg)
        if cfg.DEC.CATEGORIES:
            return cls.of(classes, cfg.DEC.CATEGORIES)
        return cls.named(classes, cfg.DEC.DIVISION) if cfg.DEC.DIVISION else None

    def folder_names(self) -> dict[str, str]:
        names = {name: folder_name(name) for name in self.categories}
        if len(set(names.values())) < len(names):
            raise DecError("DEC.CATEGORIES: names must differ in their letters.")
        return names

    @property
    def label_counts(self) -> list[int]:
        """How many labels each category's model has, "other category" included."""
        return [len(category.labels) for category in self.categories.values()]
