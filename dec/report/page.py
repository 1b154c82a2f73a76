"""Gathers a run's parts and fills the template. A part that cannot be had becomes a note."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from detectron2.config import CfgNode

from dec import __version__
from dec.config import load_config, settings_of
from dec.data.media.provenance import would_replace
from dec.device import choose_device
from dec.errors import DecError
from dec.evaluation.scoring import validation_sets
from dec.evaluation.tables import MEANS, percent
from dec.modeling.model_file import model_path
from dec.pipeline.folders import (
    CONFIG_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    RUN_FILE,
    STAGE_FILE,
    read_record,
)
from dec.report.curves import stage_charts
from dec.report.samples import Inspection, inspect_run
from dec.utils.console import duration, say, warn
from dec.utils.files import atomic
from dec.utils.hashing import digest, file_digest

_GENERATOR = re.compile(r'<meta name="generator" content="dec report (\w*)">')


def write_report(run: Path, output: Path | None = None, device: str = "auto") -> Path:
    """Draw the report of the run in a folder, by default into that folder. Returns its path."""
    if not (run / RESULTS_FILE).is_file():
        raise DecError(f"{run} is not a run's folder: it has no {RESULTS_FILE}.")
    choose_device(device)
    output, results = output or run / REPORT_FILE, _results(run)
    earlier = _key_of_page(output)
    if output.exists() and earlier is None:
        raise would_replace(output, "it is not a report")
    notes: list[str] = []
    inspections: list[Inspection] = []
    datasets: dict[str, list[str]] = {}
    try:
        cfg = load_config(run / CONFIG_FILE)
        roles = {"Sources": "TRAIN", "Targets": "TARGET", "Validation": "TEST"}
        datasets = {role: [Path(x).name for x in cfg.DATASETS[key]] for role, key in roles.items()}
        if results["seconds"]:
            inspections = _inspections(run, cfg, device, any(results["rows"].values()))
        else:
            notes.append("The run has not finished, so there are only curves.")
    except DecError as error:
        notes.append(f"There are no images and no confusion matrix: {error}")
    if notes and earlier:
        raise DecError(
            f"{output} is complete, so it was kept. A new page would lack parts. {notes[0]}"
        )
    for note in notes:
        warn(note)
    page = _template().render(
        title=run.resolve().name,
        version=__version__,
        key="" if notes else _key(run),  # a page with gaps is drawn again next time
        notes=notes,
        datasets=datasets,
        scores=_by_dataset(results["rows"]),
        seconds=results["seconds"],
        inspections=inspections,
        charts={
            name: charts
            for name in _own_stages(run, results)
            if (charts := stage_charts(run / name))
        },
    )
    with atomic(output) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")  # names may be any bytes
    say(f"The report is {output}")
    return output


def refresh_report(cfg: CfgNode, devices: Sequence[str] = ()) -> None:
    """After a run: draw its report unless that is up to date. A failure is only a warning."""
    run = Path(cfg.OUTPUT_DIR).expanduser()
    try:
        if _key_of_page(run / REPORT_FILE) == _key(run):
            say(f"The report is {run / REPORT_FILE}")
        else:
            write_report(run, device=devices[0] if devices else cfg.MODEL.DEVICE)
    except Exception as error:  # whatever it is, the run has succeeded
        warn(f"The run is finished, but its report could not be drawn: {error}")


def _inspections(run: Path, cfg: CfgNode, device: str, is_scored: bool) -> list[Inspection]:
    """Fail unless the model and the data are those that were scored."""
    record = read_record(run / RUN_FILE) if is_scored else {}
    if "model" in record and record["model"] != file_digest(model_path(run)):
        raise DecError(f"{model_path(run)} has changed since it was scored.")
    validation = validation_sets(cfg)
    now = {found.dataset.name: found.fingerprint for found in validation}
    if record.get("validation", now) != now:
        raise DecError("the validation data has changed since it was scored. Run `dec run` again.")
    return inspect_run(run, cfg, validation, device)


def _own_stages(run: Path, results: dict[str, Any]) -> list[str]:
    """The stages whose folders hold this run's work, and not an earlier or a later one's."""
    keys = read_record(run / RUN_FILE).get("stages", {})
    names = results["seconds"] or keys or sorted(x.name for x in run.iterdir() if x.is_dir())
    return [
        x for x in names if x not in keys or keys[x] == read_record(run / x / STAGE_FILE).get("key")
    ]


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


def _key_of_page(path: Path) -> str | None:
    """Empty for a page with gaps, and None if the file is no report."""
    if not path.is_file():
        return None
    with path.open(encoding="utf-8", errors="replace") as file:
        found = _GENERATOR.search(file.read(1024))
    return found[1] if found else None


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
