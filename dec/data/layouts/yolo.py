"""YOLO's polygons: a text file for each image, and the names and the splits in data.yaml."""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from dec.data.layouts.base import Drawing, Item, Labels, read_lines, reading
from dec.data.layouts.pairing import ImageIndex
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.shapes import UNKNOWN, Legend, Shape, box_mask, polygons_mask
from dec.data.layouts.tree import folder_of, last_part, split_suffix
from dec.data.layouts.voc import listed_names
from dec.data.media.images import read_header
from dec.data.splits import TEST, TRAIN, VAL
from dec.errors import DecError
from dec.utils.hashing import file_stamp
from dec.utils.yaml_files import read_yaml


class Yolo(Parallel):
    name = "yolo"

    def find_roots(self) -> Iterable[str]:
        if not self.tree.labelled:
            with suppress(DecError):  # a target does without its splits
                return [""] if self._settings[1] else []
            return []
        texts = self.tree.ending(".txt")
        if not texts or self.masks:
            return []
        is_plain = any("labels" in x.split("/")[:-1] for x in texts) or self._settings[0]
        if not is_plain or not self._texts:
            return []
        # Captions are named after their images too.
        return [""] if self._settings[1] or any(map(_has_numbers, self._texts.values())) else []

    def has_labels(self) -> bool:
        return True

    def images(self) -> list[Item]:
        items, (path, settings) = super().images(), self._settings
        splits: dict[str, str] = {}
        for split in (TEST, VAL, TRAIN):  # an image in several is trained on
            entries = settings.get(split) or []
            for entry in entries if isinstance(entries, list) else [entries]:
                splits |= dict.fromkeys(self._paths(str(entry), path, items), split)
        return [replace(x, split=splits.get(x.path, "")) for x in items]

    def labels(self) -> Labels:
        path, settings = self._settings
        if not path:
            raise DecError(
                f"{self.tree.folder} has YOLO's text files, but no data.yaml with their 'names'. "
                "Add one, such as 'names: [crop, weed]'."
            )
        with reading(path, "a YOLO data file"):
            listed: Any = settings["names"] if settings else listed_names(path)
            if not isinstance(listed, list | dict):
                raise ValueError("'names' is not a list")
            pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
            names = dict(sorted((int(index), str(name)) for index, name in pairs))
            legend = Legend(names.values())
        if not any(map(_has_polygons, self._texts.values())):
            raise DecError(f"The labels of {self.tree.folder} have only boxes. Export polygons.")
        # An image without objects has no file, but a folder without any file is unlabelled.
        folders, files = set(map(folder_of, self._texts)), {}
        for item in self.images():
            if folder_of(item.path) in folders:
                text = self._texts.get(item.path, "")
                key = [file_stamp(item.path), list(names.items())]
                draw = partial(_draw, text, item.path, names, legend)
                files[item.name] = Drawing.of_file(text or item.path, key, draw)
        return Labels(files, legend.table, path, drawn_on="upright")

    @cached_property
    def _settings(self) -> tuple[str, dict[str, Any]]:
        """The file with the names, and its content if it is YAML. A split has it above itself."""
        tree = self.tree
        files = sorted(tree.ending(".yaml") + tree.ending(".yml"), key=lambda x: x.count("/"))
        paths = [tree.path(x) for x in files[:10]] + [str(tree.folder.parent / "data.yaml")]
        for path in filter(
            os.path.isfile, sorted(paths, key=lambda x: x != tree.path("data.yaml"))
        ):
            if last_part(path) == "data.yaml" or b"names" in Path(path).read_bytes():
                settings = read_yaml(Path(path))
                if "names" in settings or last_part(path) == "data.yaml":
                    return path, settings
        lists = tree.called("classes.txt") + tree.called("obj.names")
        return tree.path(lists[0]) if lists else "", {}

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The label of each image, by its path: in the last `images` above it, read `labels`."""
        texts, top = dict[str, str](), self.tree.path("")
        for item in super().images():
            stem = "/" + split_suffix(item.path.removeprefix(top))[0]
            for file in ("/labels/".join(stem.rsplit("/images/", 1)), stem):
                if f"{file[1:]}.txt" in self.tree:
                    texts.setdefault(item.path, f"{top}{file[1:]}.txt")
        return texts

    def _paths(self, entry: str, origin: str, items: list[Item]) -> list[str]:
        """The images of a folder or a list. Roboflow's `../train/images` leads astray."""
        parts = posixpath.normpath(entry.replace("\\", "/")).split("/")
        base = folder_of(origin.removeprefix(self.tree.path("")))
        for start in range(len(parts)):
            place = base + "/".join(parts[start:])
            if place in self.tree and place.endswith(".txt"):
                index, file = ImageIndex(x.path for x in items), self.tree.path(place)
                return [index.find(line, file) or "" for line in read_lines(file) if line]
            if files := self.tree.below(f"{place}/"):
                return list(map(self.tree.path, files))
        return []


def _has_numbers(path: str) -> bool:
    with reading(path, "a text file"):
        return bool(re.search(rb"\d(\s+[\d.e-]+){4}", Path(path).read_bytes()))


def _has_polygons(path: str) -> bool:
    return any(len(line.split()) > 5 for line in read_lines(path))


def _draw(path: str, image: str, names: dict[int, str], legend: Legend) -> np.ndarray:
    size, boxes, polygons = read_header(image).size, list[Shape](), []
    for number, line in enumerate(read_lines(path) if path else [], start=1):
        if not line:
            continue
        with reading(f"{path}, line {number},", "a YOLO polygon"):
            index, *shares = map(float, line.split())
            if index not in names:
                raise ValueError(f"the class {index:g} has no name")
            if len(shares) % 2 or len(shares) < 4 or not all(-0.5 <= x <= 1.5 for x in shares):
                raise ValueError("x and y must alternate, as shares of the width and the height")
            points = np.reshape(shares, (-1, 2)) * size[::-1]
        if len(points) == 2:  # a box's centre and size
            boxes.append((UNKNOWN, box_mask([*(points[0] - points[1] / 2), *points[1]], size)))
        else:
            polygons.append((names[int(index)], points))
    shapes = ((name, polygons_mask([points], size)) for name, points in polygons)
    return legend.paint(size, (shape for group in (boxes, shapes) for shape in group), path)
