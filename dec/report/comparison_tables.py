"""A comparison as tables for the terminal."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from dec.evaluation.bootstrap import FEWEST_IMAGES, Difference
from dec.evaluation.tables import percent
from dec.report.wording import listed


def print_comparison(comparison: dict[str, Any]) -> None:
    """Models go by letters, since their paths would crowd the tables."""
    console = Console(markup=False, highlight=False, emoji=False)
    letters = {name: _letter(index) for index, name in enumerate(comparison["models"])}
    lines: list[str | Table] = [f"{letter}: {name}" for name, letter in letters.items()]
    for dataset, found in comparison["val"].items():
        lines += _with_labels(dataset, found, letters)
    for dataset, found in comparison["target"].items():
        lines += _without_labels(dataset, found, letters)
    for line in lines:
        console.print(line, soft_wrap=isinstance(line, str))


def _with_labels(dataset: str, found: dict[str, Any], letters: dict[str, str]) -> list[str | Table]:
    """A table for each model after the first, so that any number of them fits the terminal."""
    first, lines = next(iter(found["scores"].values())), list[str | Table]()
    if not found["differences"]:
        table = _table(dataset, "A")
        for name, iou in [*first["IoU"].items(), ("mIoU", first["mIoU"])]:
            table.add_row(name, percent(iou))
        return [table]
    for model, differences in found["differences"].items():
        letter, scores = letters[model], found["scores"][model]
        table = _table(dataset, "A", letter, f"{letter} - A", "95 % interval", "")
        for name, difference in differences["IoU"].items():
            table.add_row(name, *_cells(first["IoU"][name], scores["IoU"][name], difference))
        table.add_row()
        table.add_row(
            "mIoU", *_cells(first["mIoU"], scores["mIoU"], differences["mIoU"]), style="bold"
        )
        lines.append(table)
    return [
        *lines,
        f"The intervals are from a paired bootstrap over {first['protocol']['images']} images. One "
        f"needs {FEWEST_IMAGES} images with the class, and does not cover "
        "what another seed would change.",
    ]


def _cells(first: float | None, other: float | None, plain: dict[str, Any] | None) -> list[str]:
    cells = [percent(first), percent(other)]
    if not plain:
        return cells
    difference = Difference(plain["value"], plain["low"], plain["high"])
    return [*cells, f"{difference.value:+z.1f}", difference.interval, difference.reading]


def _without_labels(
    dataset: str, found: dict[str, Any], letters: dict[str, str]
) -> list[str | Table]:
    table, ranking = _table(dataset, "steadiness", "probably better than"), found["ranking"]
    for row in ranking:
        beaten = ", ".join(letters[name] for name in row["probably_better_than"])
        table.add_row(letters[row["model"]], percent(row["steadiness"]), beaten or "-")
    best, *others = (row["model"] for row in ranking)
    if close := [letters[x] for x in others if x not in ranking[0]["probably_better_than"]]:
        names = listed([letters[best], *close], len(letters))
        verdict = f"Without labels, we cannot tell which of {names} is best."
    else:
        verdict = f"{letters[best]} is probably the best."
    return [table, f"{verdict} This rests on {found['images']} images.", found["caution"]]


def _table(title: str, *columns: str) -> Table:
    figures = (Column(name, justify="right", no_wrap=True) for name in columns)
    return Table(Column(title, overflow="fold"), *figures, box=box.SIMPLE_HEAD)


def _letter(index: int) -> str:
    """A to Z, and then A2."""
    turn, place = divmod(index, 26)
    return chr(ord("A") + place) + (str(turn + 1) if turn else "")
