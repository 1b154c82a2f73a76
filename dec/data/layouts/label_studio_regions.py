"""The regions of a Label Studio annotation, and their masks."""

import base64
import math
from typing import Any, NamedTuple

import numpy as np

from dec.data.layouts.base import reading
from dec.data.layouts.brush_runs import decode_brush
from dec.data.layouts.shapes import UNKNOWN, Legend, bitmap_mask, polygons_mask
from dec.geometry import Size

WHAT = "a Label Studio export"
_GEOMETRIES = ("rle", "imageDataURL", "points", "radiusX", "height")
# What a person drew or changed covers what a model predicted, wherever it stands in the list.
_LAYERS = {"prediction": 1, "prediction-changed": 2}


class Region(NamedTuple):
    name: str
    size: Size
    value: dict[str, Any]


def regions_of(results: list[Any]) -> list[Region]:
    """In the order of drawing. A box does not say which of its pixels are the object's."""
    layered = []
    for result in results:
        value = result.get("value", {})
        names = next((x for key, x in value.items() if key.endswith("labels")), None)
        if not names or not (geometry := next((x for x in _GEOMETRIES if x in value), "")):
            continue  # such as a choice, a keypoint, or a shape whose label is another result
        size = int(result["original_height"]), int(result["original_width"])
        if geometry == "height":
            layered.append((0, Region(UNKNOWN, size, value)))
        else:
            layered.append((_LAYERS.get(result.get("origin"), 3), Region(names[0], size, value)))
    return [region for _, region in sorted(layered, key=lambda x: x[0])]


def draw(origin: str, regions: list[Region], legend: Legend) -> np.ndarray:
    """H x W ids."""
    with reading(origin, WHAT):
        size = regions[0].size
        return legend.paint(size, ((x.name, _covered(x.value, size)) for x in regions), origin)


def _covered(value: dict[str, Any], size: Size) -> np.ndarray:
    """H x W booleans. Coordinates are percentages of the image's sides."""
    if "rle" in value:
        return decode_brush(value["rle"], size)
    if "imageDataURL" in value:
        return bitmap_mask(base64.b64decode(value["imageDataURL"].partition(",")[2]), (0, 0), size)
    pixels = np.array(size[::-1]) / 100
    if "points" in value:
        return polygons_mask([np.array(value["points"]) * pixels], size)
    if "radiusX" in value:
        angles = np.linspace(0, math.tau, 128, endpoint=False)
        outline = np.stack(
            [value["radiusX"] * np.cos(angles), value["radiusY"] * np.sin(angles)], 1
        )
    else:
        outline = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (value["width"], value["height"])
    # Each turns clockwise about its x and y: an ellipse's centre, and a box's first corner.
    cos, sin = (f(math.radians(value.get("rotation") or 0)) for f in (math.cos, math.sin))
    turned = (outline * pixels) @ np.array([[cos, sin], [-sin, cos]])
    return polygons_mask([turned + pixels * (value["x"], value["y"])], size)
