"""Isaac Sim Replicator's BasicWriter. Each frame has a table of its own."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from dec.data.encodings import Meaning, Value, parse_value
from dec.data.label_files import ARRAY_SUFFIX
from dec.data.layouts.base import Item, Labels, Layout, Mask, make_table, reading
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.tree import folder_of, last_part, split_suffix
from dec.data.media.listing import MEDIA_SUFFIXES
from dec.data.tables import reconcile
from dec.errors import DecError
from dec.utils.files import read_json

_IMAGE, _MASK, _TABLE = "rgb", "semantic_segmentation", "semantic_segmentation_labels"
_FILE = re.compile(
    rf"(?P<camera>.*?_)??(?P<annotator>{_IMAGE}|{_TABLE}|{_MASK}|instance(_id)?_segmentation|"
    r"normals|distance_to_camera|distance_to_image_plane)_(?P<frame>[\d_]+)(?P<suffix>\.\w+)"
)
_UNNAMED: dict[str, Meaning] = {"BACKGROUND": ("sky",), "UNLABELLED": ()}


class Replicator(Layout):
    """With several cameras, each annotator has a folder, and a camera a folder or a prefix."""

    name = "replicator"
    without_images = "Run the writer with rgb=True. "

    def find_roots(self) -> Iterable[str]:
        # Beside nothing but arrays and boxes, the RGB files are a plain folder of images.
        has_images = bool(self._files[_IMAGE]) or not self.tree.below("images/")
        kinds = [files for annotator, files in self._files.items() if annotator != _IMAGE]
        roots = {folder_of(name) for files in kinds for name in files}
        with_images = roots & set(map(folder_of, self._files[_IMAGE]))
        return with_images if self._files[_IMAGE] or not has_images else roots - {"labels/"}

    def has_labels(self) -> bool:
        return bool(self._own(_MASK) or self._own(_TABLE))

    def images(self) -> list[Item]:
        return [Item(name, path) for name, path in self._own(_IMAGE).items()]

    def labels(self) -> Labels:
        return _with_tables(self._own(_MASK), self._own(_TABLE), self.tree.folder)

    def _own(self, annotator: str) -> dict[str, str]:
        roots = set(self.roots)
        return {x: path for x, path in self._files[annotator].items() if folder_of(x) in roots}

    @cached_property
    def _files(self) -> dict[str, dict[str, str]]:
        """By annotator, and by frame."""
        files: dict[str, dict[str, str]] = defaultdict(dict)
        for file in self.tree.files:
            if match := _FILE.fullmatch(last_part(file)):
                annotator, folder = match["annotator"], folder_of(file)
                kinds = {_TABLE: {".json"}, _MASK: {".png", ARRAY_SUFFIX}}
                if match["suffix"] in kinds.get(annotator, MEDIA_SUFFIXES):
                    if last_part(folder) == annotator.removesuffix("_labels"):
                        folder = folder_of(folder)
                    name = folder + (match["camera"] or "") + match["frame"]
                    files[annotator][name] = self.tree.path(file)
        return files


class SortedReplicator(Parallel):
    """The same files, which a user has sorted into images/ and labels/."""

    name = "replicator"

    def find_roots(self) -> Iterable[str]:
        has_tables = self.tree.labelled and any(_TABLE in x for x in self.tree.ending(".json"))
        return [""] if has_tables and self.masks else []

    def labels(self) -> Labels:
        tables = {}
        for name, path in self.masks.items():
            frame = re.sub(r"^\D*", "", split_suffix(last_part(path))[0])
            if os.path.exists(table := f"{folder_of(path)}{_TABLE}_{frame}.json"):
                tables[name] = table
        if not self.description.explains_values:
            return _with_tables(self.masks, tables, self.tree.folder)
        for file in tables.values():
            reconcile(_read_table(file), file, self.description, _UNNAMED)
        return Labels(self.masks)


def _with_tables(masks: Mapping[str, str], tables: Mapping[str, str], folder: Path) -> Labels:
    files, distinct = {}, dict[object, dict[Value, str]]()
    for name, path in masks.items():
        if name not in tables:
            raise DecError(
                f"{path} lacks its table, {_TABLE}_*.json of the same frame. Put that beside it, "
                "or remove the frame."
            )
        table = _read_table(tables[name])
        files[name] = Mask(path, distinct.setdefault(tuple(table.items()), table), tables[name])
    # BACKGROUND is where a ray met nothing: the sky, unless the scene has one of its own.
    has_sky = any(x.lower() == "sky" for table in distinct.values() for x in table.values())
    unnamed = dict.fromkeys(_UNNAMED, ()) if has_sky else _UNNAMED
    return Labels(files, origin=f"the tables in {folder}", unnamed=unnamed)


def _read_table(path: str) -> dict[Value, str]:
    with reading(path, "a Replicator table"):
        entries = []
        for key, semantics in read_json(Path(path)).items():
            if (value := parse_value(key)) is None:
                raise ValueError(f"'{key}' is neither a colour nor an id")
            name = semantics.get("class") or ",".join(semantics.values()) or "UNLABELLED"
            entries.append((value, name))
        return make_table(entries, path)
