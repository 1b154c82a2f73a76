"""Pre-annotations that open beside their images: for Label Studio, for labelme, and to paint on."""

import base64
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from dec.classes import Classes
from dec.data.label_files import count_values
from dec.data.layouts.brush_runs import encode_brush
from dec.data.layouts.shapes import UNKNOWN

_MODEL_LABELLED = "Model-labelled by dec pick"
_MOST_EMBEDDED_BYTES = 1_000_000  # of a PNG file. Label Studio imports 250 MB at once.


def label_studio_task(image: Path, rgb: np.ndarray, mask: np.ndarray, classes: Classes) -> str:
    """JSON that holds the image too, which spares the user setting up a file server."""
    content, kind = image.read_bytes(), "png" if image.suffix == ".png" else "jpeg"
    if kind == "png" and len(content) > _MOST_EMBEDDED_BYTES:
        content, kind = _encoded(rgb, "JPEG", quality=95), "jpeg"
    regions = [
        {
            "id": f"class{classes.names.index(name)}",
            "type": "brushlabels",
            "from_name": "label",
            "to_name": "image",
            "original_height": mask.shape[0],
            "original_width": mask.shape[1],
            "image_rotation": 0,
            "value": {"format": "rle", "rle": encode_brush(covered), "brushlabels": [name]},
        }
        for name, covered in _regions(mask, classes)
    ]
    data = {"name": image.name, "image": f"data:image/{kind};base64,{_text(content)}"}
    task = {"data": data, "predictions": [{"model_version": _MODEL_LABELLED, "result": regions}]}
    return json.dumps(task, separators=(",", ":"))


def label_studio_interface(classes: Classes) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoomControl="true")
    labels = ElementTree.SubElement(view, "BrushLabels", name="label", toName="image")
    for name, color in _with_ignore(classes):
        ElementTree.SubElement(labels, "Label", value=name, background=color)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


def cvat_labels(classes: Classes) -> list[dict[str, Any]]:
    """For the Raw tab of a task's labels."""
    labels = _with_ignore(classes)
    return [
        {"name": name, "color": color, "type": "any", "attributes": []} for name, color in labels
    ]


def labelme_file(image_path: str, mask: np.ndarray, classes: Classes) -> dict[str, Any]:
    """A mask for each class, which loses no pixel. A shape that is drawn later covers them."""
    shapes = []
    for name, covered in _regions(mask, classes):
        (top, bottom), (left, right) = (np.flatnonzero(covered.any(x))[[0, -1]] for x in (1, 0))
        patch = covered[top : bottom + 1, left : right + 1].astype(np.uint8)
        shapes.append(
            {
                "label": name,
                "points": np.array([(left, top), (right, bottom)], float).tolist(),
                "group_id": None,
                "description": _MODEL_LABELLED,
                "shape_type": "mask",
                "flags": {},
                "mask": _text(_encoded(patch, "PNG")),
            }
        )
    return {
        "version": "5.4.0",  # the first with masks
        "flags": {},
        "shapes": shapes,
        "imagePath": image_path,
        "imageData": None,
        "imageHeight": mask.shape[0],
        "imageWidth": mask.shape[1],
    }


def _regions(mask: np.ndarray, classes: Classes) -> Iterator[tuple[str, np.ndarray]]:
    return ((classes.names[x], mask == x) for x in np.flatnonzero(count_values(mask)))


def _with_ignore(classes: Classes) -> list[tuple[str, str]]:
    """Names, and colours as "#rrggbb". The last is for pixels that nobody can tell."""
    colors = [f"#{bytes(color).hex()}" for color in classes.colors]
    unused = next(x for x in (f"#{0xFFFFFF - i:06x}" for i in range(256)) if x not in colors)
    return [*zip(classes.names, colors, strict=True), (UNKNOWN, unused)]


def _encoded(pixels: np.ndarray, kind: str, **options: Any) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
