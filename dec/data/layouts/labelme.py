"""labelme's JSON files, one for each image, drawn as labelme2voc.py draws them."""

import base64
import math
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from dec.data.layouts.base import Drawing, Item, Labels, Layout, reading
from dec.data.layouts.coco import holds_keys, loose_json_files
from dec.data.layouts.pairing import ImageIndex, embedded_image
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.roboflow import with_tables
from dec.data.layouts.shapes import Legend, bitmap_mask, checked_points
from dec.data.layouts.tree import folder_of, last_part, split_suffix
from dec.data.layouts.voc import listed_names
from dec.data.media.images import read_header
from dec.data.memo import read_each
from dec.geometry import Size
from dec.utils.files import read_json
from dec.utils.hashing import file_stamp

_WHAT = "a labelme file"
_LINE_WIDTH, _POINT_RADIUS = 10, 5


class Labelme(Parallel):
    name = "labelme"
    most_unpaired = 0.0

    def find_roots(self) -> Iterable[str]:
        if self.tree.labelled and self.masks:
            return []
        files = self._json_files
        sample = map(self.tree.path, files[:: len(files) // 20 + 1])
        return [""] if any(holds_keys(path, "shapes", "imagePath") for path in sample) else []

    def has_labels(self) -> bool:
        return True

    def has_splits(self) -> bool:
        return True

    def images(self) -> list[Item]:
        # labelme saves no file for an image that was skipped.
        items = {x.path: replace(x, needs_label=False) for x in super().images()}
        return list((items | {x.path: x for x in self._images.values() if x}).values())

    def image_places(self) -> dict[str, str]:
        top = self.tree.path("")
        return {split_suffix(x.removeprefix(top))[0]: own[0] for x, own in self._summaries.items()}

    def labels(self) -> Labels:
        lists = self.tree.called("labels.txt")[:1]
        names = [name for file in lists for name in listed_names(self.tree.path(file)).values()]
        used = sorted({name for _, _, labels in self._summaries.values() for name in labels})
        legend, files, problems = Legend([*names, *used], "_background_"), {}, []
        for path, image in self._images.items():
            if not image:
                problems.append(f"{path}: its image {self._summaries[path][0]} is missing.")
            elif image.name in files:
                problems.append(f"{path} and another file both label {image.path}. Remove one.")
            else:
                draw = partial(_draw, path, image.path, legend)
                files[image.name] = Drawing.of_file(
                    path, [legend.key, file_stamp(image.path)], draw
                )
        origin = f"the labelme files in {self.tree.folder}"
        return Labels(files, legend.table, origin, drawn_on="upright", problems=problems)

    @cached_property
    def _json_files(self) -> list[str]:
        """A target needs only those that may hold an image which is not there as a file."""
        return self.tree.ending(".json") if self.tree.labelled else loose_json_files(self.tree)

    @cached_property
    def _summaries(self) -> dict[str, tuple[str, bool, list[str]]]:
        found = read_each(_summarise, list(map(self.tree.path, self._json_files)), self.tree.folder)
        return {path: summary for path, summary in found.items() if summary}

    @cached_property
    def _images(self) -> dict[str, Item | None]:
        """By JSON file. Renaming a pair leaves the old name inside, so the new one comes first."""
        items = {item.path: item for item in super().images()}
        index, stems = ImageIndex(items), {split_suffix(path)[0]: path for path in items}
        images: dict[str, Item | None] = {}
        for path, (reference, has_image, _) in self._summaries.items():
            name = split_suffix(path.removeprefix(self.tree.path("")))[0]
            folder = last_part(os.path.dirname(path))
            found = stems.get(split_suffix(path)[0]) or index.find(reference, path, folder)
            is_other = bool(found) and not path.endswith(f"{Path(found or '').stem}.json")
            if has_image and (not found or is_other):
                found = _embedded_image(path, reference)
            images[path] = items.get(found) or Item(name, found) if found else None
        return images


class LabelmeFolders(Layout):
    """labelme_export_json writes a folder for each image, with a table of its own."""

    name = "labelme-folders"

    def find_roots(self) -> Iterable[str]:
        folders = map(folder_of, self.tree.called("label_names.txt"))
        return [x for x in folders if f"{x}img.png" in self.tree]

    def images(self) -> list[Item]:
        return [Item(f"{x}img", self.tree.path(f"{x}img.png")) for x in self.roots]

    def labels(self) -> Labels:
        path = self.tree.path
        masks = {
            f"{x}img": (path(f"{x}label.png"), path(f"{x}label_names.txt")) for x in self.roots
        }
        return with_tables(masks, {table: listed_names(table) for _, table in masks.values()})


def _summarise(path: str) -> tuple[str, bool, list[str]] | None:
    """The image's path, whether the file holds the image too, and the classes."""
    content = read_json(Path(path))
    if not isinstance(content, dict) or not content.keys() & {"shapes", "imagePath"}:
        return None
    with reading(path, _WHAT):
        names = sorted({shape["label"].strip() for shape in content["shapes"]})
        if "" in names:
            raise ValueError("a shape has no label")
        return str(content["imagePath"]), bool(content.get("imageData")), names


def _embedded_image(path: str, reference: str) -> str:
    with reading(path, _WHAT):
        key = [path, file_stamp(path)]
        return embedded_image(key, reference, lambda: read_json(Path(path))["imageData"])


def _draw(path: str, image: str, legend: Legend) -> np.ndarray:
    with reading(path, _WHAT):
        content = read_json(Path(path))
        size = content.get("imageHeight"), content.get("imageWidth")
        size = size if all(size) else read_header(image).size
        shapes = ((x["label"].strip(), _covered(x, size)) for x in content["shapes"])
        return legend.paint(size, shapes, path)


def _covered(shape: dict[str, Any], size: Size) -> np.ndarray:
    """H x W booleans. Whole coordinates are pixels, and an outline belongs to its shape."""
    kind, points = shape.get("shape_type") or "polygon", checked_points(shape["points"], size)
    if kind == "mask":
        return bitmap_mask(base64.b64decode(shape["mask"]), points.min(axis=0).tolist(), size)
    canvas = Image.new("L", size[::-1])
    draw, flat = ImageDraw.Draw(canvas), points.ravel().tolist()
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        draw.polygon(flat, fill=1, outline=1)
    elif kind == "rectangle":
        draw.rectangle([*points.min(axis=0), *points.max(axis=0)], fill=1, outline=1)
    elif kind in ("circle", "point"):
        radius = math.dist(*points) if kind == "circle" else _POINT_RADIUS
        draw.ellipse([*(points[0] - radius), *(points[0] + radius)], fill=1, outline=1)
    elif kind in ("line", "linestrip"):
        draw.line(flat, fill=1, width=_LINE_WIDTH)
    else:
        raise ValueError(f"it has a shape of the type '{kind}'")
    return np.asarray(canvas).view(bool)
