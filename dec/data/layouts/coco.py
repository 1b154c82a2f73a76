"""COCO's JSON with polygons and RLE, as CVAT, Roboflow, BlenderProc and others write it."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from dec.data.layouts.base import WITHOUT_IMAGES, Drawing, Item, Labels, reading
from dec.data.layouts.coco_annotations import WHAT, class_names, draw, outlines_by_image
from dec.data.layouts.pairing import ImageIndex
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.shapes import Legend
from dec.data.layouts.tree import Tree, folder_of, last_part, split_suffix
from dec.data.media.listing import IMAGE_SUFFIXES
from dec.data.media.provenance import is_edited, writer_of
from dec.data.splits import split_named
from dec.errors import DecError
from dec.utils.files import read_json

_USUAL_NAME = re.compile(r"(instances_.*|_annotations\.coco|coco_annotations)\.json")
_MOST_IN_A_FOLDER = 20  # more JSON files than this are one for each frame


class Coco(Parallel):
    name = "coco"
    most_unpaired = 0.0
    without_images = WITHOUT_IMAGES

    def find_roots(self) -> Iterable[str]:
        return [""] if self._files else []

    def has_labels(self) -> bool:
        return not self._predicted or len(self._predicted) < len(self._files)

    def images(self) -> list[Item]:
        loose = [x for x in super().images() if "/annotations/" not in x.path[len(self._top) - 1 :]]
        items = {x.path: replace(x, split="", needs_label=False) for x in loose}
        listed = {x.path: x for found in self._listed.values() for x in found.values()}
        return [x for x in (items | listed).values() if x.path]

    def image_places(self) -> dict[str, str]:
        places: dict[str, str] = {}
        for path, content in self._contents.items():
            with reading(path, WHAT):
                places |= {f"images/{x['file_name']}": x["file_name"] for x in content["images"]}
        return places

    def labels(self) -> Labels:
        names, files, problems = list[str](), dict[str, Drawing](), []
        for path, content in self._contents.items():
            with reading(path, WHAT):
                names += class_names(content).values()
                legend = Legend(names)
        for path, content in self._contents.items():
            with reading(path, WHAT):
                outlines = outlines_by_image(content)
                for image in content["images"] if outlines else ():  # a test split may have none
                    item, own = self._listed[path][image["id"]], outlines[image["id"]]
                    size = image["height"], image["width"]
                    origin = f"{path} ({image['file_name']})"
                    if not item.path:
                        problems.append(
                            f"{origin}: the image is missing. If the images lie elsewhere, name "
                            "their folder in dataset.yaml, as in 'images: ../photos'."
                        )
                    elif item.name in files:
                        raise DecError(
                            f"{files[item.name].origin} and {path} label the same image. Name one "
                            f"in dataset.yaml, as in 'labels: {path.removeprefix(self._top)}'."
                        )
                    else:
                        drawn = partial(draw, origin, size, own, legend)
                        files[item.name] = Drawing(origin, [size, own, legend.key], drawn)
        problems += [
            f"{path} is a model's prediction that nobody has changed, and not a label. Correct or "
            "remove it. If it is right, write 'predictions: checked' in dataset.yaml."
            for path in self._predicted
        ]
        if problems and not files:
            raise DecError(problems[0])
        return Labels(files, legend.table, " or ".join(self._contents), problems=problems)

    @property
    def _top(self) -> str:
        return self.tree.path("")

    @cached_property
    def _predicted(self) -> list[str]:
        if self.description.choice("predictions", "checked"):
            return []
        return [x for x in map(self.tree.path, self._files) if writer_of(x) and not is_edited(x)]

    @cached_property
    def _files(self) -> list[str]:
        if given := self.description.text("labels"):
            return [given] if given.endswith(".json") else []
        tree = self.tree
        if (tree.folder / "labels").is_dir() and (not tree.labelled or tree.named("labels/")):
            return []  # images/ and labels/ come first
        few = set(few_json_files(tree))
        files = [
            file
            for file in loose_json_files(tree)
            if _USUAL_NAME.fullmatch(last_part(file))
            or (file in few and holds_keys(tree.path(file), "images", "file_name", "category_id"))
        ]
        # Our own pre-annotations count only where there is nothing else, and never for a target.
        files = [x for x in files if not writer_of(tree.path(x))] or files * tree.labelled
        # Captions, keypoints and a file with all splits repeat the same images.
        files = [x for x in files if last_part(x).startswith("instances_")] or files
        return [x for x in files if _split(x)] if len(set(map(_split, files))) > 2 else files

    @cached_property
    def _contents(self) -> dict[str, Any]:
        contents = {}
        for path in map(self.tree.path, self._files):
            with reading(path, WHAT):
                contents[path] = read_json(Path(path))
        return contents

    @cached_property
    def _listed(self) -> dict[str, dict[Any, Item]]:
        """By JSON file, and by id. An image that is not found has no path."""
        names = {x.path: x.name for x in super().images()}
        others = {path: name for name, path in self.given_images() or self.tree.named("")}
        main, every = ImageIndex(names), ImageIndex(others)
        listed: dict[str, dict[Any, Item]] = {}
        for path, content in self._contents.items():
            subset, listed[path] = re.sub(r"^instances_", "", Path(path).stem), {}
            split = _split(path.removeprefix(self._top))
            with reading(path, WHAT):
                for image in content["images"]:
                    reference = image["file_name"]
                    found = main.find(reference, path, subset) or every.find(
                        reference, path, subset
                    )
                    name = names.get(found or "") or others.get(found or "")
                    name = name or split_suffix(os.path.basename(reference))[0]
                    if image["id"] in listed[path]:
                        raise ValueError(f"two images have the id {image['id']}")
                    listed[path][image["id"]] = Item(name, found or "", split)
        return listed


def loose_json_files(tree: Tree) -> list[str]:
    """Those that are not named after an image."""
    files = tree.ending(".json")
    parts = (split_suffix(last_part(x)) for x in (tree.files if files else ()))
    stems = {x for stem, suffix in parts if suffix in IMAGE_SUFFIXES for x in (stem, stem + suffix)}
    return [file for file in files if split_suffix(last_part(file))[0] not in stems]


def few_json_files(tree: Tree) -> list[str]:
    """Those that may each describe many images."""
    files = loose_json_files(tree)
    counts = Counter(map(folder_of, files))
    return [file for file in files if counts[folder_of(file)] <= _MOST_IN_A_FOLDER]


def holds_keys(path: str, *keys: str) -> bool:
    """Whether a JSON file has all these keys, at any depth. It may be broken."""
    with reading(path, "a JSON file"):
        content = Path(path).read_bytes().replace(b"\0", b"")  # JSON may be UTF-16
    return all(f'"{key}"'.encode() in content for key in keys)


def _split(file: str) -> str:
    return split_named(*reversed(re.split(r"[/_.\- ]", file)))
