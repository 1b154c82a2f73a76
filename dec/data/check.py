"""`dec check`: a dataset's counts, sizes, class shares and problems, and a sheet of overlays."""

import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from dec.classes import CITYSCAPES, Classes, plain_name
from dec.data.dataset import Dataset
from dec.data.media.drawing import contact_sheet, overlay
from dec.data.media.provenance import write_image
from dec.data.records import read_record_image
from dec.data.survey import Survey, survey
from dec.geometry import Resize, resize

_SHEET_COLUMNS, _SHEET_ROWS, _SHEET_WIDTH = 4, 3, 400


def check_dataset(dataset: Dataset, classes: Classes | None, output: Path) -> bool:
    """Print the report and draw the sheet into `output`. Returns whether the dataset is sound."""
    console = Console(markup=False, highlight=False, emoji=False)
    labelled = dataset.is_labelled
    found = survey(dataset, (classes or _own_classes(dataset)) if labelled else None)
    kind = f"with labels ({dataset.encoding.name})" if labelled else "without labels"
    console.print(f"{dataset.name}: {len(found.records):,} usable images {kind}", style="bold")
    lines = [dataset.shortfall(len(found.records))]
    if not labelled and not dataset.is_public:
        lines.append("It can only be a target. Labels go in a folder named labels, beside images.")
    if found.records:
        lines.append(_sizes(found))
        if found.value_range:
            lines.append(
                "Values of more than 8 bits: {:g} is black, {:g} white.".format(*found.value_range)
            )
        sheet = output / (re.sub(r"[^\w.-]+", "-", dataset.name) + "-check.png")
        write_image(sheet, _sheet(found))
        lines.append(f"Sheet: {sheet}")
    for line in filter(None, lines):
        console.print(line, soft_wrap=True)
    if found.decoder and found.records:
        console.print(_class_table(found, found.decoder.classes))

    # A download's void labels are not the user's to repair.
    problems = found.problems + ([] if dataset.is_public else found.void_labels)
    left_out = found.left_out + (found.void_labels if dataset.is_public else [])
    for title, style, entries in [("left out", "yellow", left_out), ("problem", "red", problems)]:
        for entry in entries:
            console.print(f"{title}: {entry}", style=style, soft_wrap=True)
    console.print(f"{len(problems):,} problem(s), {len(left_out):,} file(s) left out.\n")
    return not problems


def _own_classes(dataset: Dataset) -> Classes:
    """Without a recipe: Cityscapes' classes, unless dataset.yaml mostly names others."""
    meanings = [*dataset.encoding.ids.values(), *dataset.encoding.colors.values()]
    names = list({plain_name(name): name for meaning in meanings for name in meaning}.values())
    if len(names) >= 2 and sum(name in CITYSCAPES for name in names) <= 0.75 * len(names):
        return Classes.named(names)
    return CITYSCAPES


def _sizes(found: Survey) -> str:
    sizes = Counter(map(tuple, found.sizes.tolist()))
    listed = [f"{width} x {height} ({count:,})" for (height, width), count in sizes.most_common(5)]
    return "Sizes: " + ", ".join(listed) + (f" and {len(sizes) - 5} more" if len(sizes) > 5 else "")


def _class_table(found: Survey, classes: Classes) -> Table:
    assert found.decoder is not None
    titles = dict(enumerate(classes.names))
    for members in found.decoder.merged:  # all of a coarser class's pixels count as its first's
        titles = {
            i: t for i, t in titles.items() if i not in members or found.class_pixels[:, i].any()
        }
        titles[members[0]] = " + ".join(classes.names[member] for member in members)
    table = Table("class", box=box.SIMPLE_HEAD)
    table.add_column("share of pixels", justify="right")
    table.add_column("images", justify="right")
    total = found.sizes.prod(axis=1).sum()
    for index, title in sorted(titles.items()):
        pixels = found.class_pixels[:, index]
        table.add_row(title, f"{pixels.sum() / total:.2%}", f"{np.count_nonzero(pixels):,}")
    table.add_row("ignored", f"{1 - found.class_pixels.sum() / total:.2%}", "")
    return table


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
