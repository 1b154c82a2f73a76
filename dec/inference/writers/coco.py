"""Pre-annotations in COCO's format."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from dec.data.label_files import count_values
from dec.data.media.provenance import mark, seal
from dec.inference.inputs import Frame
from dec.inference.prediction import Prediction
from dec.inference.writers.base import OneFile
from dec.utils.files import atomic

Item = dict[str, Any]


class Coco(OneFile):
    """One RLE mask for each class in each image.

    The file has an item a line, so that masks are written and read back one at a time.
    """

    file_name = "annotations/instances_default.json"  # some tools look nowhere else

    def has_same_classes(self) -> bool:
        with self.path.open() as file:
            return file.readline().endswith(f"{json.dumps(self._categories())},\n")

    def earlier_names(self) -> Iterator[str]:
        return map(_name, self._earlier("file_name"))

    @contextmanager
    def opened(self) -> Iterator[None]:
        info = {"description": f"Model-labelled {mark(self.to.command)}"}
        head = {"info": info, "licenses": [], "categories": self._categories()}
        self._images: list[Item] = []
        self._annotation_count = 0
        with atomic(self.path) as temporary:
            with temporary.open("w") as self._file:
                self._file.write(json.dumps(head).removesuffix("}") + ',\n"annotations": [')
                yield
                if self.continues:
                    self._keep_earlier()
                self._file.write('\n],\n"images": [')
                for number, image in enumerate(self._images, start=1):
                    self._write_item(number, image)
                self._file.write("\n]}\n")
            seal(temporary)

    def write(self, frame: Frame, prediction: Prediction) -> None:
        suffix = Path(frame.path).suffix if frame.video_name is None else ".jpg"
        height, width = prediction.mask.shape
        self._images.append({"file_name": frame.name + suffix, "height": height, "width": width})
        by_column = np.asfortranarray(prediction.mask)
        for index in np.flatnonzero(count_values(prediction.mask)).tolist():
            runs = rle.encode((by_column == index).view(np.uint8))
            annotation = {
                "image_id": len(self._images),
                "category_id": index + 1,
                "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                "area": int(rle.area(runs)),
                "bbox": rle.toBbox(runs).tolist(),
                "iscrowd": 1,  # COCO's mark of a region that is RLE, and not one object
            }
            self._annotate(annotation)

    def _categories(self) -> list[Item]:
        names = enumerate(self.to.classes.names, start=1)
        return [{"id": number, "name": name, "supercategory": ""} for number, name in names]

    def _keep_earlier(self) -> None:
        renewed, new_ids = set(map(_name, self._images)), {}
        for image in self._earlier("file_name"):
            if _name(image) not in renewed:
                self._images.append(image)
                new_ids[image["id"]] = len(self._images)
        for annotation in self._earlier("image_id") if new_ids else ():
            if annotation["image_id"] in new_ids:
                self._annotate(annotation | {"image_id": new_ids[annotation["image_id"]]})

    def _earlier(self, field: str) -> Iterator[Item]:
        """The items of the earlier file that have this field."""
        with self.path.open() as file:
            items = (json.loads(line.rstrip(",\n")) for line in file if line.startswith('{"id"'))
            yield from (item for item in items if field in item)

    def _annotate(self, annotation: Item) -> None:
        self._annotation_count += 1
        self._write_item(self._annotation_count, annotation)

    def _write_item(self, number: int, item: Item) -> None:
        fields = {key: value for key, value in item.items() if key != "id"}
        self._file.write(("\n" if number == 1 else ",\n") + json.dumps({"id": number} | fields))


def _name(image: Item) -> str:
    return os.path.splitext(image["file_name"])[0]
