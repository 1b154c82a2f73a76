"""Scores as tables for the terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from dec.evaluation.evaluator import Scores

Rows = Mapping[str, Mapping[str, Scores]]  # scores by model, then by dataset
MEANS = {
    "mIoU": "mIoU",
    "mIoU-source": "mIoU-source",
    "mIoU-16": "mIoU-16 (SYNTHIA)",
    "mIoU-13": "mIoU-13 (SYNTHIA)",
    "IoU_sup": "category IoU",
    "iIoU": "iIoU",
    "iIoU_sup": "category iIoU",
}


def print_scores(rows: Rows) -> None:
    """Print a table per dataset, with a line per class and a column per model."""
    console = Console(markup=False, highlight=False, emoji=False)
    for dataset in dict.fromkeys(name for scores in rows.values() for name in scores):
        columns = {model: scores[dataset] for model, scores in rows.items()}
        first = next(iter(columns.values()))
        table = Table(dataset, box=box.SIMPLE_HEAD)
        for model in columns:
            table.add_column(model, justify="right")
        for name in first["IoU"]:
            table.add_row(name, *(percent(scores["IoU"][name]) for scores in columns.values()))
        table.add_row()
        for key, title in MEANS.items():
            values = [scores.get(key) for scores in columns.values()]
            repeats = key == "mIoU-source" and values == [s["mIoU"] for s in columns.values()]
            if key in first and not repeats:
                table.add_row(title, *map(percent, values), style="bold")
        console.print(table)
        if any(s.get("mIoU-source", s["mIoU"]) != s["mIoU"] for s in columns.values()):
            console.print("  mIoU-source is the mean over the classes that the sources hold.")
        console.print(
            "  Scored by the {name} protocol on {images} images ({subset}) and {classes} classes. "
            "Label encoding: {mapping}. Input size: {input}.\n".format(**first["protocol"]),
            soft_wrap=True,
        )


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
