"""Supervisely's projects: meta.json, and `img` and `ann` in each of their datasets."""

import base64
import os
import zlib
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dec.data.layouts.base import Drawing, Item, Labels, Layout, reading
from dec.data.layouts.shapes import Legend, bitmap_mask, checked_points
from dec.data.layouts.tree import folder_of, last_part, split_suffix, upwards
from dec.data.media.listing import IMAGE_SUFFIXES
from dec.errors import DecError
from dec.geometry import Size
from dec.utils.files import read_json

_WHAT = "a Supervisely file"


class Supervisely(Layout):
    name = "supervisely"

    def find_roots(self) -> Iterable[str]:
        folders = [folder for folder in self.tree.folders if last_part(folder) == "ann"]
        return [folder_of(x) for x in folders if self._annotations(folder_of(x))]

    def images(self) -> list[Item]:
        labelled = self._labelled if self.tree.labelled else []
        return [
            Item(root + name, path, needs_label=root in labelled)
            for root in self.roots
            for name, path in self.tree.named(f"{root}img/")
        ]

    def has_labels(self) -> bool:
        return bool(self._labelled)

    def labels(self) -> Labels:
        metas, names, files = dict.fromkeys(map(self._meta, self.roots)), [], {}
        for path in metas:
            with reading(path, _WHAT):
                names += [entry["title"] for entry in read_json(Path(path))["classes"]]
                legend = Legend(names)
        for root in self._labelled:
            for name, path in self._annotations(root).items():
                files[root + name] = Drawing.of_file(path, legend.key, partial(_draw, path, legend))
        return Labels(files, legend.table, " or ".join(metas))

    @cached_property
    def _labelled(self) -> list[str]:
        """Every image has a file, even in a dataset that nobody has labelled."""
        return [x for x in self.roots if any(map(_has_objects, self._annotations(x).values()))]

    def _annotations(self, root: str) -> dict[str, str]:
        """`a.jpg.json` belongs to `a.jpg`."""
        files = ((*split_suffix(x), path) for x, path in self.tree.named(f"{root}ann/", {".json"}))
        return {name: path for name, suffix, path in files if suffix in IMAGE_SUFFIXES}

    def _meta(self, root: str) -> str:
        folders = [self.tree.folder / x for x in upwards(root)] + [self.tree.folder.parent]
        paths = [str(folder / "meta.json") for folder in folders]
        if not (path := next(filter(os.path.isfile, paths), None)):
            raise DecError(f"{paths[-2]} is missing. It names the classes, so export again.")
        return path


def _has_objects(path: str) -> bool:
    with reading(path, _WHAT):
        return bool(read_json(Path(path))["objects"])


def _draw(path: str, legend: Legend) -> np.ndarray:
    with reading(path, _WHAT):
        content = read_json(Path(path))
        size = content["size"]["height"], content["size"]["width"]
        shapes = ((x["classTitle"], _covered(x, size)) for x in content["objects"])
        return legend.paint(size, shapes, path)


def _covered(shape: dict[str, Any], size: Size) -> np.ndarray:
    """H x W booleans. Coordinates are pixels, and an outline belongs to its shape."""
    kind, canvas = shape["geometryType"], np.zeros(size, np.uint8)
    if kind in ("bitmap", "alpha_mask"):
        data = base64.b64decode(shape["bitmap"]["data"])
        if not data.startswith(b"\x89PNG"):
            data = zlib.decompressobj().decompress(data, 8 * canvas.size + 10**6)
        return bitmap_mask(data, shape["bitmap"]["origin"], size)
    if kind in ("point", "graph"):  # keypoints cover nothing
        return canvas.view(bool)
    if kind not in ("polygon", "rectangle", "line"):
        raise ValueError(f"it has a shape of the type '{kind}'")
    outlines = [shape["points"]["exterior"], *shape["points"].get("interior", [])]
    outline, *holes = (checked_points(x, size).astype(np.int32) for x in outlines)
    if not all(map(len, [outline, *holes])):
        raise ValueError("a shape has no points")
    if kind == "rectangle":
        cv2.rectangle(
            canvas, outline.min(axis=0).tolist(), outline.max(axis=0).tolist(), [1], cv2.FILLED
        )
    elif kind == "line":
        cv2.polylines(canvas, [outline], False, [1])
    else:
        cv2.fillPoly(canvas, [outline], [1])
        for hole in holes:
            cv2.fillPoly(canvas, [hole], [0])
    return canvas.view(bool)
