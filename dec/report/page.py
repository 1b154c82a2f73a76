"""Gathers a run's parts and fills the template. A part that cannot be had becomes a note."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from detectron2.config import CfgNode

from dec import __version__
from dec.config_files import load_config, settings_of
from dec.data.media.provenance import is_signed, refuse_to_replace
from dec.device import choose_device
from dec.errors import DecError
from dec.evaluation.tables import MEANS, percent
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE, read_record
from dec.report.curves import stage_charts
from dec.report.samples import Inspection, inspect_run
from dec.utils.console import duration, say, warn
from dec.utils.files import atomic
from dec.utils.hashing import digest

REPORT_FILE = "report.html"
_SIGNATURE = '<meta name="generator" content="dec report'


def write_report(run: Path, output: Path | None = None, device: str = "auto") -> Path:
    """Draw the report of the run in a folder, by default into that folder. Returns its path."""
    if not (run / RESULTS_FILE).is_file():
        raise DecError(f"{run} is not a run's folder: it has no {RESULTS_FILE}.")
    choose_device(device)
    output, results = output or run / REPORT_FILE, _results(run)
    refuse_to_replace([output], _SIGNATURE)
    notes: list[str] = []
    inspections: list[Inspection] = []
    datasets: dict[str, list[str]] = {}
    try:
        cfg = load_config(run / CONFIG_FILE)
        roles = {"Sources": "TRAIN", "Targets": "TARGET", "Validation": "TEST"}
        datasets = {role: [Path(x).name for x in cfg.DATASETS[key]] for role, key in roles.items()}
        if results["seconds"]:
            inspections = inspect_run(run, cfg, device)
        else:
            notes.append("The run has not finished, so there are only curves.")
    except DecError as error:
        notes.append(f"There are no images and no confusion matrix: {error}")
    for note in notes:
        warn(note)
    stages = results["seconds"] or sorted(x.name for x in run.iterdir() if x.is_dir())
    page = _template().render(
        title=run.resolve().name,
        version=__version__,
        key="" if notes else _key(run),  # a page with gaps is drawn again next time
        notes=notes,
        datasets=datasets,
        scores=_by_dataset(results["rows"]),
        seconds=results["seconds"],
        inspections=inspections,
        charts={name: charts for name in stages if (charts := stage_charts(run / name))},
    )
    with atomic(output) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")  # names may be any bytes
    say(f"The report is {output}")
    return output


def refresh_report(cfg: CfgNode, devices: Sequence[str] = ()) -> None:
    """After a run: draw its report unless that is up to date. A failure is only a warning."""
    run = Path(cfg.OUTPUT_DIR).expanduser()
    try:
        if is_signed(run / REPORT_FILE, _key(run)):
            say(f"The report is {run / REPORT_FILE}")
        else:
            write_report(run, device=devices[0] if devices else cfg.MODEL.DEVICE)
    except Exception as error:  # whatever it is, the run has succeeded
        warn(f"The run is finished, but its report could not be drawn: {error}")


def _results(run: Path) -> dict[str, Any]:
    results = read_record(run / RESULTS_FILE)
    try:
        for scores in _by_dataset(results["rows"]).values():
            for row in scores.values():
                list(map(percent, [row["mIoU"], *row["IoU"].values()]))
        list(map(duration, results["seconds"].values()))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise DecError(f"{run / RESULTS_FILE} is damaged. `dec run` writes it again.") from None
    return results


def _by_dataset(rows: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Scores by dataset and then by row."""
    turned: dict[str, dict[str, Any]] = {}
    for row, datasets in rows.items():
        for dataset, scores in datasets.items():
            turned.setdefault(dataset, {})[row] = scores
    return turned


def _key(run: Path) -> str:
    """It changes with what the page shows: a stage that is trained again has another time."""
    shown = settings_of(load_config(run / CONFIG_FILE), "CLASSES", "DATASETS")
    return digest([__version__, read_record(run / RESULTS_FILE), shown])


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": percent, "duration": duration}
    environment.filters["pick"] = lambda mappings, key: [each.get(key) for each in mappings]
    return environment.get_template("report.html", globals={"MEANS": MEANS})
