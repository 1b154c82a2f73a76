"""dataset.yaml: what a folder's own files do not say."""

import math
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dec.classes import plain_name
from dec.data.carla import CARLA_ENCODINGS
from dec.data.dataset import SIDES
from dec.data.encodings import (
    CITYSCAPES_COLORS,
    CITYSCAPES_IDS,
    CITYSCAPES_TRAIN_IDS,
    TRAIN_IDS,
    Encoding,
    Meaning,
    Value,
    parse_value,
)
from dec.data.media.value_range import ValueRange
from dec.errors import DecError, one_of
from dec.utils.yaml_files import read_yaml

_KEYS = (
    "encoding", "values", "classes", "first_id", "channel", "images", "labels", "label_suffix",
    "split", "margins", "range", "labels_drawn_on", "palette", "partial", "predictions",
)  # fmt: skip
_ENCODINGS = {
    x.name: x
    for x in (TRAIN_IDS, CITYSCAPES_IDS, CITYSCAPES_COLORS, CITYSCAPES_TRAIN_IDS, *CARLA_ENCODINGS)
}


@dataclass
class Description:
    """The keys on labels are checked only when they are used, since a target needs none."""

    file: Path
    dataset: Path  # the folder or the zip file that it describes
    keys: dict[str, Any]

    @classmethod
    def read(cls, file: Path, dataset: Path) -> "Description":
        keys = read_yaml(file) if file.exists() else {}
        if "names" in keys and keys.keys() & {
            "train",
            "val",
            "nc",
        }:  # YOLO's file may have this name
            keys = {key: value for key, value in keys.items() if key in _KEYS}
        for key in keys:
            one_of(str(key), _KEYS, f"{file}: a key")
        return cls(file, dataset, keys)

    def choice(self, key: str, *options: str) -> str | None:
        if key not in self.keys:
            return None
        return one_of(plain_name(self.keys[key]), options, f"{self.file}: '{key}'")

    def text(self, key: str) -> str:
        value = self.keys.get(key, "")
        if type(value) not in (str, int):
            raise DecError(f"{self.file}: '{key}' must be one name, and not {value!r}.")
        return str(value)

    @property
    def explains_values(self) -> bool:
        return bool(self.keys.keys() & {"encoding", "values", "first_id"})

    @cached_property
    def encoding(self) -> Encoding | None:
        if "encoding" not in self.keys:
            return None
        name = plain_name(self.keys["encoding"]).replace(" ", "-").replace("colours", "colors")
        return _ENCODINGS[one_of(name, _ENCODINGS, f"{self.file}: 'encoding'")]

    @cached_property
    def values(self) -> dict[Value, Meaning]:
        values: dict[Value, Meaning] = {}
        for text, meaning in self._meanings("values", "7: road"):
            if (value := parse_value(text)) is None:
                raise DecError(
                    f'{self.file}: {text!r} is neither an id up to 65535 nor a colour "R,G,B".'
                )
            if values.setdefault(value, meaning) != meaning:
                raise DecError(f"{self.file}: value {text} is given twice.")
        return values

    @cached_property
    def classes(self) -> dict[str, Meaning]:
        """What each of the data's own names becomes."""
        return dict(self._meanings("classes", "lorry: truck"))

    @property
    def value_range(self) -> ValueRange | None:
        if (values := self.keys.get("range")) is None:
            return None
        is_pair = (
            isinstance(values, list) and [type(x) in (int, float) for x in values] == [True] * 2
        )
        if not is_pair or not -math.inf < values[0] < values[1] < math.inf:
            raise DecError(
                f"{self.file}: 'range' must be the values of black and white, as in [0, 4095]."
            )
        return values[0], values[1]

    @property
    def margins(self) -> dict[str, float]:
        margins = self.keys.get("margins") or {}
        if not isinstance(margins, dict):
            raise DecError(f"{self.file}: 'margins' must look like {{bottom: 0.12}}.")
        for side, share in margins.items():
            one_of(side, SIDES, f"{self.file}: a margin's side")
            if not isinstance(share, int | float) or not 0 <= share < 1:
                raise DecError(
                    f"{self.file}: margin '{side}' is {share!r}, but must be a share of the image "
                    "from 0 to 1, such as 0.12."
                )
        if any(sum(margins.get(side, 0) for side in pair) >= 1 for pair in (SIDES[:2], SIDES[2:])):
            raise DecError(f"{self.file}: the margins cover the whole image.")
        return margins

    def _meanings(self, key: str, example: str) -> list[tuple[str, Meaning]]:
        lines, meanings = self.keys.get(key, {}), []
        if not isinstance(lines, dict) or (key in self.keys and not lines):
            raise DecError(f"{self.file}: '{key}' must be indented lines such as '{example}'.")
        for value, named in lines.items():
            names = named if isinstance(named, list) else [named]
            if not names or not all(type(name) in (str, int) for name in names):
                raise DecError(
                    f"{self.file}: value {value} needs a class name, a list of them or 'ignore'."
                )
            is_ignored = list(map(plain_name, names)) == ["ignore"]
            meanings.append((str(value), () if is_ignored else tuple(map(str, names))))
        return meanings


def description_file(folder: Path) -> Path:
    """Overlooking a description under a near name would decode the labels as something else."""
    pattern = re.compile(r"datasets?(\.ya?ml)+(\.txt)?", re.IGNORECASE)
    name, *others = sorted(filter(pattern.fullmatch, os.listdir(folder))) or ["dataset.yaml"]
    if others:
        raise DecError(f"{folder / name} and {others[0]} both describe the dataset. Keep one.")
    return folder / name
