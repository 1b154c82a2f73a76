"""`dec check`: a dataset's counts, sizes, class shares and problems, and a sheet of overlays."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from dec.classes import Classes
from dec.data import splits
from dec.data.catalog import get_datasets
from dec.data.folder import FolderDataset
from dec.data.media.drawing import contact_sheet, overlay
from dec.data.media.provenance import write_image
from dec.data.own_classes import own_classes
from dec.data.records import read_record_image
from dec.data.starter import starter
from dec.data.survey import Survey, survey
from dec.errors import DecError
from dec.geometry import Resize, resize
from dec.utils.console import say

_SHEET_COLUMNS, _SHEET_ROWS, _SHEET_WIDTH = 4, 3, 400


@dataclass
class Report:
    name: str
    layout: str = "unknown"
    images: int = 0
    pairs: int = 0
    shares: dict[str, tuple[float, int]] = field(default_factory=dict)  # of pixels; and images
    lines: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    error: str = ""  # why it could not be read at all
    starter: str = ""  # a dataset.yaml that would help

    @property
    def is_sound(self) -> bool:
        return not (self.problems or self.error)

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "layout": self.layout,
            "images": self.images,
            "pairs": self.pairs,
            "percent_of_pixels": {k: round(100 * x, 2) for k, (x, _) in self.shares.items() if x},
            "problems": [x for x in [self.error, *self.problems, self.starter] if x],
        }

    def show(self) -> None:
        console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        for number, line in enumerate(filter(None, self.lines)):
            console.print(line, style=None if number else "bold")
        if self.shares:
            table = Table("class", box=box.SIMPLE_HEAD)
            table.add_column("share of pixels", justify="right")
            table.add_column("images", justify="right")
            for title, (share, images) in self.shares.items():
                table.add_row(title, f"{share:.2%}", "" if title == "ignored" else f"{images:,}")
            console.print(table, soft_wrap=False)
        for entry in self.left_out:
            console.print(f"left out: {entry}", style="yellow")
        for entry in self.problems:
            console.print(f"problem: {entry}", style="red")
        if self.error:
            say(f"error: {self.error}", "red")
        else:
            console.print(f"{len(self.problems):,} problem(s), {len(self.left_out):,} left out.\n")
        if self.starter:
            console.print(f"{self.starter}\n")


def check(name: str, classes: Classes | None, output: Path, frame_stride: int) -> list[Report]:
    """Read all splits of a dataset, and draw its sheet into `output`.

    Without `classes`, it has those that it would give a run.
    """
    try:
        datasets = get_datasets(name, frame_stride, splits.ALL)
    except DecError as error:
        return [Report(Path(name).name, error=str(error))]
    reports = [Report(dataset.name) for dataset in datasets]
    for dataset, report in zip(datasets, reports, strict=True):
        try:
            report.layout = dataset.layout_name
            own = (classes or own_classes([dataset])) if dataset.is_labelled else None
            _describe(survey(dataset, own), report, output)
        except DecError as error:
            report.error = str(error)
        if isinstance(dataset, FolderDataset):
            with suppress(DecError):  # the report has it already
                _suggest(dataset, report)
    return reports


def _describe(found: Survey, report: Report, output: Path) -> None:
    dataset, count, lines = found.dataset, len(found.records), report.lines
    kind = f"with labels ({dataset.encoding.name})" if found.decoder else "without labels"
    lines += [f"{dataset.name}: {count:,} usable images {kind}", f"Layout: {report.layout}"]
    lines.append(dataset.shortfall(count))
    if isinstance(dataset, FolderDataset) and len(sizes := dataset.split_sizes) > 1:
        train, val = (splits.choose(role, sizes) for role in (splits.TRAIN, splits.VAL))
        lines.append("Splits: " + ", ".join(f"{name} ({n:,})" for name, n in sizes.items()) + ".")
        if "split" not in dataset.description.keys:
            lines[-1] += f" A source or a target uses {train}, and a validation set {val}."
    if not found.decoder and not dataset.is_public:
        lines.append("It can only be a target. Labels go in a folder named labels, beside images.")
    elif found.decoder and dataset.encoding.is_class_indices and not dataset.encoding.is_binary:
        lines.append("The labels name no classes, so a value is a class's place in this list.")
    if found.records:
        lines.append(_sizes(found))
        if found.value_range:
            lines.append(
                "Values of more than 8 bits: {:g} is black, {:g} white.".format(*found.value_range)
            )
        sheet = output / (re.sub(r"[^\w.-]+", "-", dataset.name) + "-check.png")
        write_image(sheet, _sheet(found))
        lines.append(f"Sheet: {sheet}")
    report.images, report.pairs = found.images, count if found.decoder else 0
    report.shares = _shares(found) if report.pairs else {}
    report.problems, report.left_out = list(found.problems), list(found.left_out)
    # A download's void labels are not the user's to repair, and a simulator has empty frames.
    is_normal = dataset.is_public or (found.decoder and dataset.encoding.is_tools)
    (report.left_out if is_normal else report.problems).extend(found.void_labels)
    if found.decoder and not dataset.is_public:
        report.problems += found.flat_images
    else:  # a video may fade to black
        lines += found.flat_images


def _suggest(dataset: FolderDataset, report: Report) -> None:
    needs_values = report.error or any("'values'" in problem for problem in report.problems)
    is_unexplained = needs_values and not dataset.description.explains_values
    if report.error:
        report.images = len(dataset.media()[0])
    has_all_pairs = report.pairs == report.images
    if (not dataset.is_labelled or (is_unexplained and not has_all_pairs)) and (
        text := starter(dataset)
    ):
        if not dataset.is_labelled:
            report.layout = "unknown"
            report.problems.append(
                f"{dataset.path} seems to have labels, but in no known layout. It holds "
                f"{dataset.layout.tree.summary()}."
            )
        advice = f"To start from: put this in {dataset.description.file}, and name the classes."
        report.starter = f"# {advice}\n{text}"


def _sizes(found: Survey) -> str:
    sizes = Counter(map(tuple, found.sizes.tolist()))
    listed = [f"{width} x {height} ({count:,})" for (height, width), count in sizes.most_common(5)]
    return "Sizes: " + ", ".join(listed) + (f" and {len(sizes) - 5} more" if len(sizes) > 5 else "")


def _shares(found: Survey) -> dict[str, tuple[float, int]]:
    assert found.decoder is not None
    classes = found.decoder.classes
    titles = dict(enumerate(classes.names))
    for members in found.decoder.merged:  # all of a coarser class's pixels count as its first's
        titles = {
            i: t for i, t in titles.items() if i not in members or found.class_pixels[:, i].any()
        }
        titles[members[0]] = " + ".join(classes.names[member] for member in members)
    total = int(found.sizes.prod(axis=1).sum())
    pixels, images = found.class_pixels.sum(axis=0).tolist(), (found.class_pixels > 0).sum(axis=0)
    shares = {title: (pixels[i] / total, int(images[i])) for i, title in sorted(titles.items())}
    return shares | {"ignored": ((total - sum(pixels)) / total, 0)}


def _sheet(found: Survey) -> np.ndarray:
    """Images from all over the dataset, under their labels' colours."""
    count = min(len(found.records), _SHEET_COLUMNS * _SHEET_ROWS)
    overlays = []
    for index in np.linspace(0, len(found.records) - 1, count).astype(int):
        record = found.records[index]
        image = read_record_image(record)
        size = Resize((_SHEET_WIDTH, _SHEET_WIDTH))(image.shape[:2])
        image = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)
        if found.decoder:
            label = found.decoder.read(record["sem_seg_file_name"], record["file_name"])
            painted = found.decoder.classes.paint(resize(label, size, nearest=True))
            image = overlay(image, painted)
        overlays.append(image)
    return contact_sheet(overlays, _SHEET_COLUMNS, _SHEET_WIDTH)
