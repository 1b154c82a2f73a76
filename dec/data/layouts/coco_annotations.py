"""The categories and annotations of a COCO file, and their masks."""

from collections import defaultdict
from typing import Any

import numpy as np
from pycocotools import mask as rle

from dec.data.layouts.base import reading
from dec.data.layouts.shapes import UNKNOWN, Legend, Shape, box_mask, polygons_mask
from dec.geometry import Size

WHAT = "a COCO file"
Outline = tuple[str, Any]  # a class with its "segmentation", or UNKNOWN with a "bbox"


def class_names(content: Any) -> dict[Any, str]:
    """By id. Roboflow lists the project's own name as a category above the others."""
    categories = content["categories"]
    used = {annotation["category_id"] for annotation in content["annotations"]}
    above = {x.get("supercategory") for x in categories if x.get("supercategory") != x["name"]}
    kept = (x for x in categories if x["id"] in used or x["name"] not in above)
    return {x["id"]: str(x["name"]) for x in kept}  # BlenderProc's names may be numbers


def outlines_by_image(content: Any) -> dict[Any, list[Outline]]:
    """In the order of drawing: boxes first, and then as they are listed."""
    names, images = class_names(content), {image["id"] for image in content["images"]}
    outlines = defaultdict(list)
    for x in sorted(content["annotations"], key=lambda x: bool(x.get("segmentation"))):
        if x["category_id"] not in names or x["image_id"] not in images:
            raise ValueError(f"annotation {x.get('id')} has an unlisted category or image")
        name, segmentation = names[x["category_id"]], x.get("segmentation")
        outlines[x["image_id"]].append(
            (name, segmentation) if segmentation else (UNKNOWN, {"bbox": x["bbox"]})
        )
    if outlines and not any(x.get("segmentation") for x in content["annotations"]):
        raise ValueError(
            "it has only boxes. Export polygons, or name a folder of masks in dataset.yaml, as in "
            "'labels: masks'"
        )
    return outlines


def draw(origin: str, size: Size, outlines: list[Outline], legend: Legend) -> np.ndarray:
    """H x W ids."""
    with reading(origin, WHAT):
        size = int(size[0]), int(size[1])
        return legend.paint(size, (_shape(*outline, size) for outline in outlines), origin)


def _shape(name: str, outline: Any, size: Size) -> Shape:
    # The value's type decides, and not `iscrowd`, which BlenderProc leaves at 0 for RLE.
    if isinstance(outline, list):
        return name, polygons_mask(outline if isinstance(outline[0], list) else [outline], size)
    return name, box_mask(outline["bbox"], size) if "bbox" in outline else _decode(outline, size)


def _decode(runs: dict[str, Any], size: Size) -> np.ndarray:
    if tuple(runs["size"]) != size:
        raise ValueError(f"a mask has the size {runs['size']}, and its image {list(size)}")
    is_whole = True
    if isinstance(counts := runs["counts"], list):
        is_whole = min(counts) >= 0 and sum(counts) == size[0] * size[1]
        runs = rle.frPyObjects(runs, *size) if is_whole else runs
    if is_whole:  # after too few runs, pycocotools leaves the pixels as it finds them in memory
        mask = rle.decode(runs)
        is_whole = np.count_nonzero(mask) == rle.area(runs)
    if not is_whole:
        raise ValueError("the runs of a mask do not add up to its size")
    return mask.view(bool)
