"""Pre-annotations for labelling tools, and the order in which to correct them."""

import csv
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import numpy as np
from pycocotools import mask as rle

from dec.classes import Classes, Color
from dec.data.labels import count_values
from dec.data.media.provenance import encode_image
from dec.errors import DecError
from dec.evaluation.summary import as_cell
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction
from dec.inference.writers import Claim, Destination, Writer
from dec.utils.files import atomic


class _OneFile(Writer):
    file_name: ClassVar[str]

    @property
    def path(self) -> Path:
        return self.to.folder / self.file_name

    def claims(self, inputs: Inputs) -> Iterator[Claim]:
        yield self.path, self.file_name


class Coco(_OneFile):
    """One RLE mask for each class in each image. It is streamed, so that memory stays flat."""

    file_name = "annotations/instances_default.json"  # some tools look nowhere else

    @contextmanager
    def opened(self) -> Iterator[None]:
        names = enumerate(self.to.classes.names, start=1)
        head = {
            "info": {"description": f"Model-labelled by {self.signature}"},
            "licenses": [],
            "categories": [{"id": i, "name": name, "supercategory": ""} for i, name in names],
        }
        self._image_count = self._annotation_count = 0
        with (
            atomic(self.path) as temporary,
            temporary.open("w") as self._file,
            tempfile.TemporaryFile("w+", dir=self.to.folder) as self._images,
        ):
            self._file.write(json.dumps(head).removesuffix("}") + ',\n"annotations": [')
            yield
            self._file.write('],\n"images": [')
            self._images.seek(0)
            shutil.copyfileobj(self._images, self._file)
            self._file.write("]}\n")

    def write(self, frame: Frame, prediction: Prediction) -> None:
        self._image_count += 1
        suffix = Path(frame.path).suffix if frame.video_name is None else ".jpg"
        height, width = prediction.mask.shape
        image = {"file_name": frame.name + suffix, "height": height, "width": width}
        self._images.write(_item(self._image_count, image))
        by_column = np.asfortranarray(prediction.mask)
        for index in np.flatnonzero(count_values(prediction.mask)).tolist():
            runs = rle.encode((by_column == index).view(np.uint8))
            annotation = {
                "image_id": self._image_count,
                "category_id": index + 1,
                "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                "area": int(rle.area(runs)),
                "bbox": rle.toBbox(runs).tolist(),
                "iscrowd": 1,  # COCO's mark of a region that is RLE, and not one object
            }
            self._annotation_count += 1
            self._file.write(_item(self._annotation_count, annotation))


class Cvat(_OneFile):
    """CVAT's "Segmentation mask 1.1": Pascal VOC's layout, with the colours in labelmap.txt."""

    file_name = "cvat.zip"

    def __init__(self, to: Destination) -> None:
        super().__init__(to)
        for name in to.classes.names:
            if ":" in name or name.lstrip().startswith("#") or not name.isprintable():
                raise DecError(f"CVAT's labelmap.txt cannot hold the class name {name!r}.")
        self.classes = _with_distinct_colors(to.classes)
        # Each class is one object. CVAT reads an object's number from Pascal VOC's palette.
        objects = tuple(_voc_color(index + 1) for index in range(len(to.classes)))
        self.objects = Classes(to.classes.names, objects)

    @contextmanager
    def opened(self) -> Iterator[None]:
        colors = {"background": (0, 0, 0)}  # first, as CVAT takes the first label for no object
        colors |= zip(self.classes.names, self.classes.colors, strict=True)
        lines = (f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in colors.items())
        self._names: list[str] = []
        with (
            atomic(self.path) as temporary,
            zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as self._archive,
        ):
            self._archive.comment = f"Model-labelled by {self.signature}".encode()
            self._archive.writestr(
                "labelmap.txt", "# label:color_rgb:parts:actions\n" + "".join(lines)
            )
            yield
            self._archive.writestr("ImageSets/Segmentation/default.txt", "".join(self._names))

    def check(self, inputs: Inputs) -> None:
        super().check(inputs)
        for name, path in (inputs.images | inputs.videos).items():
            if not name.isprintable():
                raise DecError(f"CVAT's list of images cannot hold the name {path!r}. Rename it.")

    def write(self, frame: Frame, prediction: Prediction) -> None:
        self._names.append(f"{frame.name}\n")
        for folder, palette in [("Class", self.classes), ("Object", self.objects)]:
            image = encode_image(palette.paint(prediction.mask), ".png", self.signature)
            self._archive.writestr(f"Segmentation{folder}/{frame.name}.png", image)


class Ranking(_OneFile):
    """The images by the first of their `Prediction.doubts`, the most doubtful first."""

    file_name = "ranking.csv"

    def __init__(self, to: Destination) -> None:
        super().__init__(to)
        self.signature = "rank,name,file,"  # CSV has no comments, so its header stands in

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._rows: list[tuple[list[float], str, str]] = []
        self._measures: list[str] = []
        yield
        self._rows.sort(key=lambda row: row[0], reverse=True)
        with (
            atomic(self.path) as temporary,
            temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
        ):
            table = csv.writer(file)
            table.writerow(["rank", "name", "file", *self._measures])
            for rank, (doubts, name, path) in enumerate(self._rows, start=1):
                table.writerow([rank, as_cell(name), as_cell(path), *(f"{x:.6f}" for x in doubts)])

    def write(self, frame: Frame, prediction: Prediction) -> None:
        doubts = prediction.doubts(self.to.categories)
        self._measures = list(doubts)
        self._rows.append((list(doubts.values()), frame.name, frame.path))


def _item(number: int, fields: dict[str, object]) -> str:
    """The text of the item of a JSON list whose id, counted from 1, is `number`."""
    return ("\n" if number == 1 else ",\n") + json.dumps({"id": number} | fields)


def _with_distinct_colors(classes: Classes) -> Classes:
    """The archive tells classes apart by colour alone, and black is the background."""
    codes = [0]
    for color in classes.colors:
        code = int.from_bytes(bytes(color))
        while code in codes:
            code = (code + 1) % 2**24
        codes.append(code)
    return Classes(classes.names, tuple((c >> 16, c >> 8 & 255, c & 255) for c in codes[1:]))


def _voc_color(number: int) -> Color:
    """The number's bits are dealt to the three channels in turn, from their top bits down."""
    red, green, blue = (
        sum((number >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
        for channel in range(3)
    )
    return red, green, blue
