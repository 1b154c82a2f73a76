"""Class names and colours."""

import colorsys
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dec.errors import DecError, suggest

IGNORE = 255
MAX_CLASSES = 254
Color = tuple[int, int, int]


def plain_name(name: object) -> str:
    """The spelling in which class names are compared: 'Traffic_Light' is 'traffic light'."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", str(name))).strip().casefold()


def parse_color(value: object) -> Color | None:
    """Read [128, 64, 128], "128,64,128" or "#804080"; None if it is none of them."""
    text = str(value).strip()
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        channels = list(bytes.fromhex(text[1:]))
    else:
        channels = [
            int(part) if part.isdecimal() else -1
            for part in re.split(r"[,\s]+", text.strip("[]() "))
        ]
    if len(channels) != 3 or not all(0 <= channel <= 255 for channel in channels):
        return None
    return channels[0], channels[1], channels[2]


@dataclass(frozen=True)
class Classes:
    """An ordered list of classes. A class's index is its value in every mask."""

    names: tuple[str, ...]
    colors: tuple[Color, ...]

    @classmethod
    def named(cls, names: Sequence[object], colors: Sequence[object] = ()) -> "Classes":
        """Check a user's classes. Without colours, it chooses distinct ones."""
        if not 2 <= len(names) <= MAX_CLASSES:
            raise DecError(f"CLASSES.NAMES needs 2 to {MAX_CLASSES} names, not {len(names)}.")
        plain = [plain_name(name) for name in names]
        for name, spelling in zip(names, plain, strict=True):
            if isinstance(name, bool) or not isinstance(name, str | int) or not spelling:
                raise DecError(f"CLASSES.NAMES holds {name!r}. Put each name in quotes.")
            if spelling == "ignore":
                raise DecError("CLASSES.NAMES: 'ignore' is not a class. It marks void pixels.")
            if plain.count(spelling) > 1:
                raise DecError(f"CLASSES.NAMES repeats '{name}'.")
        if colors and len(colors) != len(names):
            raise DecError(f"CLASSES has {len(names)} names but {len(colors)} colours.")
        parsed = []
        for value in colors or [_default_color(name, i) for i, name in enumerate(plain)]:
            if (color := parse_color(value)) is None:
                raise DecError(f'CLASSES.COLORS: {value!r} is not [R, G, B] or "#rrggbb".')
            parsed.append(color)
        return cls(tuple(map(str, names)), tuple(parsed))

    @classmethod
    def from_config(cls, cfg: Any) -> "Classes":
        return cls.named(cfg.CLASSES.NAMES or CITYSCAPES.names, cfg.CLASSES.COLORS)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return plain_name(name) in self._indices

    def index(self, name: object, where: str) -> int:
        """The index of a class in any spelling. `where` names the file or key, for the error."""
        if name not in self:
            hint = suggest(str(name), self.names) or f" The classes are: {', '.join(self.names)}."
            raise DecError(f"{where}: '{name}' is not one of the recipe's classes.{hint}")
        return self._indices[plain_name(name)]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {plain_name(name): index for index, name in enumerate(self.names)}

    def paint(self, mask: np.ndarray) -> np.ndarray:
        """Turn an H x W mask into an H x W x 3 image. Ignored pixels are black."""
        palette = np.zeros((256, 3), np.uint8)
        palette[: len(self)] = self.colors
        return palette[mask]


_CITYSCAPES_COLORS = {
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "building": (70, 70, 70),
    "wall": (102, 102, 156),
    "fence": (190, 153, 153),
    "pole": (153, 153, 153),
    "traffic light": (250, 170, 30),
    "traffic sign": (220, 220, 0),
    "vegetation": (107, 142, 35),
    "terrain": (152, 251, 152),
    "sky": (70, 130, 180),
    "person": (220, 20, 60),
    "rider": (255, 0, 0),
    "car": (0, 0, 142),
    "truck": (0, 0, 70),
    "bus": (0, 60, 100),
    "train": (0, 80, 100),
    "motorcycle": (0, 0, 230),
    "bicycle": (119, 11, 32),
}
CITYSCAPES = Classes(tuple(_CITYSCAPES_COLORS), tuple(_CITYSCAPES_COLORS.values()))


def _default_color(name: str, index: int) -> Sequence[int]:
    # Steps of the golden ratio keep any number of hues apart.
    shade = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.75, 0.95 - 0.2 * (index % 3))
    return _CITYSCAPES_COLORS.get(name) or [round(255 * channel) for channel in shade]
