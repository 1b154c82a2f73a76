"""Unity Perception: SOLO, and the layout before it. The JSON files name all the others."""

import os
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dec.data.encodings import Value
from dec.data.layouts.base import Item, Labels, Layout, Mask, make_table, reading
from dec.data.layouts.tree import folder_of, last_part, split_suffix
from dec.errors import DecError
from dec.utils.files import read_json

_BLACK = "BACKGROUND"  # no table lists it


@dataclass
class _Capture:
    file: str  # the JSON
    root: str  # of its run
    base: str  # the folder that its file names start from
    image: str
    annotations: Any

    @property
    def name(self) -> str:
        return split_suffix(self.image)[0]


class _Unity(Layout):
    without_images = "Switch on 'Save Camera RGB Output to Disk' in the Perception Camera. "

    @abstractmethod
    def _json_files(self) -> dict[str, tuple[str, str]]:
        """Those with captures, each with its `_Capture.root` and `base`."""

    @abstractmethod
    def _masks(self, capture: _Capture) -> Iterator[tuple[str, str, list[tuple[Value, str]]]]:
        """The labeler, the file name and the colours of each semantic segmentation."""

    def find_roots(self) -> Iterable[str]:
        return [root for root, _ in self._json_files().values()]

    def has_labels(self) -> bool:
        for capture in self._captures:
            with reading(capture.file, "a Unity Perception file"):
                if any(self._masks(capture)):
                    return True
        return False

    def images(self) -> list[Item]:
        return [Item(x.name, self.tree.path(x.image)) for x in self._captures]

    def labels(self) -> Labels:
        files: dict[str, str] = {}
        colors, labelers = defaultdict[str, dict[Any, None]](dict), set[str]()
        wanted = self.description.text("labels")
        for capture in self._captures:
            with reading(capture.file, "a Unity Perception file"):
                for labeler, file, entries in self._masks(capture):
                    if wanted in ("", labeler):
                        labelers.add(labeler)
                        file = self.tree.path(capture.base + file.replace("\\", "/"))
                        if files.setdefault(capture.name, file) != file:
                            raise DecError(
                                f"{capture.file} has several semantic segmentations. Name one in "
                                f"dataset.yaml, as in 'labels: {labeler}'."
                            )
                        colors[capture.root] |= dict.fromkeys(entries)
        origins = {root: f"the table in {self.tree.folder / root}" for root in self.roots}
        tables = {x: make_table(colors[x], origins[x]) for x in self.roots}
        for table in tables.values():
            table.setdefault((0, 0, 0), _BLACK)
        masks = {}
        for capture in self._captures:
            # A frame without a labelled object has its file, but no annotation that names it.
            usual = (self.tree.path(f"{capture.name}.{x}.png") for x in sorted(labelers))
            if path := files.get(capture.name) or next(filter(os.path.exists, usual), None):
                masks[capture.name] = Mask(path, tables[capture.root], origins[capture.root])
        return Labels(masks, origin=f"the tables in {self.tree.folder}", unnamed={_BLACK: ()})

    @cached_property
    def _captures(self) -> list[_Capture]:
        captures = []
        for file, (root, base) in self._json_files().items():
            path = self.tree.path(file)
            with reading(path, "a Unity Perception file"):
                for capture in read_json(Path(path))["captures"]:
                    if image := capture["filename"]:
                        image = base + image.replace("\\", "/")
                        annotations = [
                            x for x in capture.get("annotations") or [] if "filename" in x
                        ]
                        captures.append(_Capture(path, root, base, image, annotations))
        return captures


class UnitySolo(_Unity):
    name = "unity-solo"

    def _json_files(self) -> dict[str, tuple[str, str]]:
        files = self.tree.ending(".frame_data.json")
        return {x: (folder_of(folder_of(x)), folder_of(x)) for x in files}

    def _masks(self, capture: _Capture) -> Iterator[tuple[str, str, list[tuple[Value, str]]]]:
        for x in capture.annotations:
            if x["@type"].endswith("SemanticSegmentationAnnotation"):
                instances = x.get("instances") or []
                colors = [(_value(i["pixelValue"]), i["labelName"]) for i in instances]
                yield x.get("id", ""), x["filename"], colors


class UnityLegacy(_Unity):
    name = "unity-legacy"

    def _json_files(self) -> dict[str, tuple[str, str]]:
        files = [
            x
            for x in self.tree.ending(".json")
            if re.fullmatch(r"captures_\d+\.json", last_part(x))
            and (
                last_part(folder_of(x)).startswith("Dataset")
                or f"{folder_of(x)}annotation_definitions.json" in self.tree
            )
        ]
        return {x: (folder_of(folder_of(x)),) * 2 for x in files}

    def _masks(self, capture: _Capture) -> Iterator[tuple[str, str, list[tuple[Value, str]]]]:
        definitions = self._definitions[folder_of(capture.file)]
        for x in capture.annotations:
            if (labeler := str(x["annotation_definition"])) in definitions and x["filename"]:
                yield labeler, x["filename"], definitions[labeler]

    @cached_property
    def _definitions(self) -> dict[str, dict[str, list[tuple[Value, str]]]]:
        """By folder, the colours of each labeler that has any."""
        found: dict[str, dict[str, list[tuple[Value, str]]]] = defaultdict(dict)
        for folder in {folder_of(capture.file) for capture in self._captures}:
            path = Path(folder, "annotation_definitions.json")
            with reading(path, "a Unity Perception file"):
                for definition in read_json(path)["annotation_definitions"]:
                    spec = [x for x in definition.get("spec") or [] if "pixel_value" in x]
                    if colors := [(_value(x["pixel_value"]), x["label_name"]) for x in spec]:
                        found[folder][str(definition["id"])] = colors
        return found


def _value(pixel: Any) -> Value:
    """An id, bytes in a list, or Unity's Color, whose channels run from 0 to 1."""
    if isinstance(pixel, int):
        return pixel
    if isinstance(pixel, dict):
        scale = 255 if max(pixel.values()) <= 1 else 1
        pixel = [scale * pixel[channel] for channel in "rgb"]
    red, green, blue = (round(channel) for channel in pixel[:3])
    return red, green, blue
