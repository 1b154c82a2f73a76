"""Drawing annotations: a later shape covers an earlier one, and the rest is background."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from dec.classes import plain_name
from dec.data.encodings import BACKGROUND, Value
from dec.data.media.images import check_size
from dec.errors import DecError
from dec.geometry import Size
from dec.utils.hashing import digest

Shape = tuple[str, np.ndarray]  # a class, and H x W booleans
UNKNOWN = "ignore"  # the class of a box: it does not say which of its pixels are the object's


class Legend:
    """The ids under which classes are drawn."""

    def __init__(self, names: Iterable[str], background: str = BACKGROUND) -> None:
        listed = list(dict.fromkeys(names))
        if not all(isinstance(name, str) and name.strip() for name in listed):
            raise ValueError("a class has no name")
        self.background = next((x for x in listed if plain_name(x) == BACKGROUND), background)
        listed = listed if self.background in listed else [background, *listed]
        self.ids = {name: i for i, name in enumerate(dict.fromkeys([*listed, UNKNOWN]))}
        self.table: dict[Value, str] = {index: name for name, index in self.ids.items()}
        self.key = digest(list(self.ids))

    def paint(self, size: Size, shapes: Iterable[Shape], origin: str) -> np.ndarray:
        """H x W ids."""
        if min(size) < 1:
            raise ValueError(f"an image has the size {size[1]} x {size[0]}")
        check_size(origin, size)
        depth = np.uint8 if len(self.ids) <= 256 else np.uint16
        label = np.full(size, self.ids[self.background], depth)
        for name, covered in shapes:
            if name not in self.ids:
                raise DecError(f"{origin} has the class '{name}', which its table does not list.")
            np.copyto(label, depth(self.ids[name]), where=covered)
        return label


def checked_points(coordinates: Any, size: Size) -> np.ndarray:
    """N x 2, as x and y. Drawing to a point far outside would take any amount of memory."""
    points = np.array(coordinates, np.float64).reshape(-1, 2)
    if not (np.abs(points) <= 10 * max(size) + 1000).all():
        raise ValueError("a point lies far outside the image")
    return points


def polygons_mask(polygons: Sequence[Any], size: Size) -> np.ndarray:
    """H x W booleans, by COCO's rule: whole coordinates are the corners of pixels."""
    outlines = [checked_points(polygon, size).ravel().tolist() for polygon in polygons]
    if not (outlines := [outline for outline in outlines if len(outline) >= 6]):
        return np.zeros(size, bool)
    return rle.decode(rle.merge(rle.frPyObjects(outlines, *size))).view(bool)


def box_mask(box: Sequence[float], size: Size) -> np.ndarray:
    left, top, width, height = box
    right, bottom = left + width, top + height
    return polygons_mask([[left, top, right, top, right, bottom, left, bottom]], size)


def bitmap_mask(png: bytes, corner: Sequence[float], size: Size) -> np.ndarray:
    """H x W booleans from a small PNG whose top left lies at `corner`, as x and y."""
    with Image.open(io.BytesIO(png), formats=["PNG"]) as file:
        if file.width * file.height > 4 * size[0] * size[1]:
            raise ValueError("a bitmap is larger than its image")
        patch = file.convert("RGBA").getchannel("A") if file.has_transparency_data else file
        canvas = Image.new("L", size[::-1])
        canvas.paste(patch.convert("L"), (int(corner[0]), int(corner[1])))
    return np.asarray(canvas) > 0
