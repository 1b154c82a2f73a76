"""Pascal VOC's folders, which CVAT's segmentation masks and labelme2voc.py have too."""

from collections.abc import Iterable

from dec.classes import parse_color, plain_name
from dec.data.encodings import BACKGROUND, Value
from dec.data.label_files import ARRAY_SUFFIX
from dec.data.layouts.base import WITHOUT_IMAGES, Item, Labels, Layout, make_table, read_lines
from dec.data.layouts.parallel import listed_splits
from dec.data.layouts.roboflow import with_tables
from dec.data.layouts.tree import folder_of, last_part
from dec.data.media.listing import by_name, pairing_key
from dec.errors import DecError

_MASK_FOLDERS = ("SegmentationClassPNG", "SegmentationClass", "SegmentationClassNpy")
_TABLE_FILES = {"labelmap.txt": "cvat", "class_names.txt": "labelme-voc"}
_PASCAL: dict[Value, str] = dict(enumerate([
    "background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair",
    "cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa",
    "train", "tvmonitor",
]))  # fmt: skip


class Voc(Layout):
    without_images = WITHOUT_IMAGES

    @property
    def name(self) -> str:  # type: ignore[override]
        return _TABLE_FILES.get(self._table_file(self.roots[0]), "pascal-voc")

    def find_roots(self) -> Iterable[str]:
        return [folder_of(x) for x in self.tree.folders if last_part(x) in _MASK_FOLDERS]

    def images(self) -> list[Item]:
        items = []
        for root in self.roots:
            lists = [
                x for x in self.tree.below(f"{root}ImageSets/Segmentation/") if x.endswith(".txt")
            ]
            splits = listed_splits(self.tree, lists)
            is_whole = not lists and bool(self._table_file(root))  # most of Pascal's have no mask
            files = self.tree.named(f"{root}JPEGImages/") or self.tree.named(f"{root}images/")
            for name, path in self.given_images() or files:
                split = splits.get(pairing_key(name))
                items.append(Item(root + name, path, split or "", is_whole or split is not None))
        return items

    def image_places(self) -> dict[str, str]:
        names = (
            (x, name.removeprefix(x))
            for x in self.roots
            for name in self.labels().files
            if name.startswith(x)
        )
        return {f"{root}JPEGImages/{name}": name for root, name in names}

    def labels(self) -> Labels:
        masks, tables = {}, {}
        for root in self.roots:
            folders = [f"{root}{folder}/" for folder in _MASK_FOLDERS]
            found = (self.tree.named(x) or self.tree.named(x, {ARRAY_SUFFIX}) for x in folders)
            path = self.tree.path(root + self._table_file(root))
            if file := self._table_file(root):
                tables[path] = _label_map(path) if file == "labelmap.txt" else listed_names(path)
            elif not self.description.explains_values:
                path = f"Pascal VOC's table (there is no {' or '.join(_TABLE_FILES)} in {path})"
                tables[path] = _PASCAL
            for name, mask in by_name(next(filter(None, found), [])).items():
                masks[root + name] = mask, path
        labels = with_tables(masks, tables)
        labels.drawn_on = "upright" if self.name == "labelme-voc" else None
        return labels

    def _table_file(self, root: str) -> str:
        return next((name for name in _TABLE_FILES if root + name in self.tree), "")


def listed_names(path: str) -> dict[Value, str]:
    """A name a line, counted from 0. labelme's `__ignore__` stands before that."""
    names = [line for line in read_lines(path) if line]
    if not (names := names[names[:1] == ["__ignore__"] :]):
        raise DecError(f"{path} names no classes.")
    return dict(enumerate(names))


def _label_map(path: str) -> dict[Value, str]:
    """Masks of three channels hold the colours, and masks of one the lines' numbers."""
    names, colors = [], []
    for number, line in enumerate(read_lines(path), start=1):
        if line and not line.startswith("#"):
            name, text, *_ = [*map(str.strip, line.rsplit(":", 3)), "?"]
            if text and parse_color(text) is None:
                raise DecError(f"{path}, line {number}: '{line}' is not of the form name:R,G,B::.")
            names.append(name)
            colors += [(color, name)] if (color := parse_color(text)) else []
    if not names:
        raise DecError(f"{path} names no classes.")
    if BACKGROUND not in map(plain_name, names) and (0, 0, 0) not in dict(colors):
        names, colors = [BACKGROUND, *names], [((0, 0, 0), BACKGROUND), *colors]
    entries: list[tuple[Value, str]] = [*enumerate(names), *colors]
    return make_table(entries, path)
