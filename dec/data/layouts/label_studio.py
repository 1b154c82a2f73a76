"""Label Studio's JSON export: a list of tasks, each with an image and its annotations."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from dec.data.layouts.base import Drawing, Item, Labels, reading
from dec.data.layouts.coco import few_json_files, holds_keys
from dec.data.layouts.label_studio_regions import WHAT, Region, draw, regions_of
from dec.data.layouts.pairing import ImageIndex, embedded_image
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.shapes import Legend
from dec.data.layouts.tree import last_part, split_suffix
from dec.data.media.listing import IMAGE_SUFFIXES
from dec.errors import DecError
from dec.utils.files import read_json

_EMBEDDED = re.compile(r"data:image/(\w+);base64,(.*)", re.DOTALL)
_UPLOADED = re.compile(r".*/upload/\d+/[0-9a-f]{8}-")  # what it puts before a file's own name


@dataclass
class _Task:
    file: str
    reference: str  # the image's path, or as much of it as the task knows
    embedded: re.Match[str] | None  # the image itself, if the task holds it
    regions: list[Region]  # none if nobody has labelled it

    @property
    def origin(self) -> str:
        return f"{self.file} ({last_part(self.reference)})"


class LabelStudio(Parallel):
    name = "label-studio"
    most_unpaired = 0.0
    without_images = (
        "Label Studio exports no images. Name their folder in dataset.yaml, as in "
        "'images: ../photos'. "
    )

    def find_roots(self) -> Iterable[str]:
        return [""] if self._files else []

    def has_labels(self) -> bool:
        return True

    def images(self) -> list[Item]:
        items = {x.path: replace(x, needs_label=False) for x in super().images()}
        found = (x for x in self._images if x and x.path not in items)
        return [*items.values(), *{x.path: x for x in found}.values()]

    def image_places(self) -> dict[str, str]:
        tasks = (task for task in self._tasks if task.regions)
        return {f"images/{task.reference}": task.reference for task in tasks}

    def labels(self) -> Labels:
        legend = Legend(sorted({region.name for task in self._tasks for region in task.regions}))
        files, problems = dict[str, Drawing](), []
        for task, image in zip(self._tasks, self._images, strict=True):
            if not task.regions:
                continue
            if not image:
                problems.append(f"{task.origin}: the image is missing. {self.without_images}")
            elif image.name in files:
                problems.append(f"{task.origin} and another task label one image. Remove one.")
            else:
                drawn = partial(draw, task.origin, task.regions, legend)
                files[image.name] = Drawing(task.origin, [task.regions, legend.key], drawn)
        origin = " or ".join(self._files)
        if not files:
            raise DecError(problems[0] if problems else f"{origin} has no submitted annotations.")
        return Labels(files, legend.table, origin, drawn_on="upright", problems=problems)

    @cached_property
    def _files(self) -> list[str]:
        if given := self.description.text("labels"):
            files = [given] if given.endswith(".json") else []
        else:
            files = [] if self.tree.labelled and self.masks else few_json_files(self.tree)
        paths = map(self.tree.path, files)
        return list(filter(_is_export, paths))

    @cached_property
    def _tasks(self) -> list[_Task]:
        tasks = []
        for path in self._files:
            with reading(path, WHAT):
                content = read_json(Path(path))
                tasks += [
                    _task(path, x) for x in (content if isinstance(content, list) else [content])
                ]
        return tasks

    @cached_property
    def _images(self) -> list[Item | None]:
        """By task. A file of that name comes before the task's own copy."""
        items = {item.path: item for item in super().images()}
        index, images = ImageIndex(items), list[Item | None]()
        uploads = {_as_uploaded(path): path for path in items}
        repeats = Counter(map(_as_uploaded, items))
        for task in self._tasks:
            found = index.find(task.reference, task.file)
            found = found or (uploads[task.reference] if repeats[task.reference] == 1 else None)
            name = split_suffix(last_part(task.reference))[0]
            if not found and task.embedded:
                kind, text = task.embedded.groups()
                with reading(task.origin, WHAT):
                    found = embedded_image(text, f"image.{kind}", partial(str, text))
            images.append(items.get(found) or Item(name, found) if found else None)
        return images


def _is_export(path: str) -> bool:
    """Tasks on their way into the tool, such as those of `dec pick`, have no annotations."""
    forms = ("annotations", "from_name"), ("annotation_id", "annotator")  # JSON, and JSON-MIN
    return holds_keys(path, "original_width") and any(holds_keys(path, *keys) for keys in forms)


def _task(file: str, task: Any) -> _Task:
    if "data" not in task:
        raise ValueError("export it as JSON, and not as JSON-MIN")
    texts = [x for x in task["data"].values() if isinstance(x, str)]
    match = next(filter(None, map(_EMBEDDED.match, texts)), None)
    paths = (_path_in(text) for text in texts if not text.startswith("data:"))
    reference = next((x for x in paths if split_suffix(x)[1] in IMAGE_SUFFIXES), "")
    if not (reference or match):
        raise ValueError(f"task {task.get('id')} names no image")
    if match and not reference:
        reference = f"task-{task['id']}.{match[1]}"
    done = [x for x in task.get("annotations") or [] if x["result"] and not x.get("was_cancelled")]
    last: Any = max(done, key=_precedence, default={"result": []})
    return _Task(file, reference, match, regions_of(last["result"]))


def _precedence(annotation: Any) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), annotation.get("updated_at") or ""


def _path_in(address: str) -> str:
    """An address is only ever taken apart, and never opened."""
    if not re.match(r"\w{2,}://|/data/", address):
        return address
    parts = urlsplit(address)
    return _UPLOADED.sub("", parse_qs(parts.query).get("d", [unquote(parts.path)])[0])


def _as_uploaded(path: str) -> str:
    """Django's spelling of an uploaded file's name."""
    return re.sub(r"[^-\w.]", "", os.path.basename(path).replace(" ", "_"))
