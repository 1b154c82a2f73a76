"""Pre-annotations for CVAT."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from dec.classes import Classes, Color
from dec.data.media.provenance import encode_image, mark, seal
from dec.errors import DecError
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction
from dec.inference.writers.base import Destination, OneFile
from dec.utils.files import atomic

_NAMES_FILE = "ImageSets/Segmentation/default.txt"


class Cvat(OneFile):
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

    def has_same_classes(self) -> bool:
        with zipfile.ZipFile(self.path) as archive:
            return archive.read("labelmap.txt").decode() == self._label_map()

    def earlier_names(self) -> list[str]:
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(_NAMES_FILE).decode().splitlines()

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._names: list[str] = []
        with atomic(self.path) as temporary:
            with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as self._archive:
                self._archive.comment = f"Model-labelled {mark(self.to.command)}".encode()
                self._archive.writestr("labelmap.txt", self._label_map())
                yield
                if self.continues:
                    self._keep_earlier()
                self._archive.writestr(_NAMES_FILE, "".join(f"{x}\n" for x in self._names))
            seal(temporary)

    def _label_map(self) -> str:
        colors = {"background": (0, 0, 0)}  # first, as CVAT takes the first label for no object
        colors |= zip(self.classes.names, self.classes.colors, strict=True)
        lines = (f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in colors.items())
        return "# label:color_rgb:parts:actions\n" + "".join(lines)

    def _keep_earlier(self) -> None:
        renewed = set(self._names)
        kept = [name for name in self.earlier_names() if name not in renewed]
        with zipfile.ZipFile(self.path) as earlier:
            for member in (
                f"Segmentation{x}/{name}.png" for name in kept for x in ("Class", "Object")
            ):
                self._archive.writestr(member, earlier.read(member))
        self._names[:0] = kept

    def check(self, inputs: Inputs) -> None:
        super().check(inputs)
        for name, path in (inputs.images | inputs.videos).items():
            if not name.isprintable():
                raise DecError(f"CVAT's list of images cannot hold the name {path!r}. Rename it.")

    def write(self, frame: Frame, prediction: Prediction) -> None:
        self._names.append(frame.name)
        for folder, palette in [("Class", self.classes), ("Object", self.objects)]:
            image = encode_image(palette.paint(prediction.mask), ".png", self.to.command)
            self._archive.writestr(f"Segmentation{folder}/{frame.name}.png", image)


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
