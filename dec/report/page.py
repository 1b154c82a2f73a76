"""Gathers a run's parts and fills the template. A part that cannot be had becomes a note."""

import re
from collections.abc import Sequence
from functools import cache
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
from dec.modeling.model_file import model_path, read_model_config
from dec.pipeline.folders import CONFIG_FILE, REPORT_FILE, RESULTS_FILE, read_record
from dec.pipeline.run_folder import SEEDS_FILE
from dec.report.classes import absent_classes, confusion_matrix, unlearnt_classes, worst_classes
from dec.report.curves import last_pseudo_shares, stage_charts
from dec.report.inspection import Inspection, Inspector
from dec.report.run_facts import RunFacts
from dec.report.standings import Standings
from dec.report.verdict import verdict_of
from dec.report.wording import listed
from dec.utils.console import duration, say, warn
from dec.utils.files import atomic
from dec.utils.hashing import digest, file_digest

_GENERATOR = re.compile(r'<meta name="generator" content="dec report (\w*)">')


def write_report(run: Path, output: Path | None = None, device: str = "auto") -> Path:
    """Draw the report of the run in a folder, by default into that folder. Returns its path."""
    if not (run / RESULTS_FILE).is_file():
        raise DecError(f"{run} is not a run's folder: it has no {RESULTS_FILE}.")
    choose_device(device)
    output, facts = output or run / REPORT_FILE, RunFacts(run)
    earlier = _key_of_page(output)
    if output.exists() and earlier is None:
        raise would_replace(output, "it is not a report")
    notes: list[str] = []
    inspections: list[Inspection] = []
    try:
        if facts.seconds:
            inspections = _inspections(facts, device)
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
    parts = _parts(facts, inspections)
    # A page with gaps has no key, so it is drawn again next time.
    page = _template().render(parts, notes=notes, key="" if notes else _key(run))
    with atomic(output) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")  # names may be any bytes
    say(parts["verdict"].sentence, "bold")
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


def _inspections(run: RunFacts, device: str) -> list[Inspection]:
    """Fail unless the model and the data are those that were scored."""
    record, model = run.record if any(run.rows.values()) else {}, model_path(run.folder)
    if "model" in record and record["model"] != file_digest(model):
        raise DecError(f"{model} has changed since it was scored.")
    validation = validation_sets(run.cfg)
    now = {found.dataset.name: found.fingerprint for found in validation}
    if record.get("validation", now) != now:
        raise DecError("the validation data has changed since it was scored. Run `dec run` again.")
    inspector = Inspector(run, device)
    labelled = [inspector.with_labels(found, 1 / len(validation)) for found in validation]
    return labelled or [inspector.without_labels()]


def _parts(run: RunFacts, inspections: list[Inspection]) -> dict[str, Any]:
    """What the template shows."""
    by_name = {found.name: found for found in inspections}
    standings = [Standings.of(run, name, by_name.get(name)) for name in run.scores]
    known = unlearnt_classes(read_model_config(run.folder), run.cfg) if inspections else None
    unlearnt = known or []
    shares = last_pseudo_shares(run.folder / run.delivered)
    absent = {x.name: absent_classes(x, run.delivered, shares) for x in inspections}
    scored = {x.name: x.scored[run.delivered] for x in inspections if x.scored}
    missed = [x for x in unlearnt if not scored or any(x not in names for names in absent.values())]
    return {
        "run": run,
        "title": run.folder.resolve().name,
        "verdict": verdict_of(run, standings, next(iter(inspections), None), missed),
        "standings": standings,
        "seeds": run.seeds,
        "inspections": inspections,
        "unlearnt": known,
        "absent": {
            name: [x for x in names if scored or x not in unlearnt]
            for name, names in absent.items()
        },
        "worst_classes": {name: worst_classes(x, unlearnt) for name, x in scored.items()},
        "matrices": {name: confusion_matrix(x) for name, x in scored.items()},
        "charts": {x: charts for x in run.stage_names if (charts := stage_charts(run.folder / x))},
    }


def _key(run: Path) -> str:
    """It changes with what the page shows: a stage that is trained again has another time."""
    shown = settings_of(load_config(run / CONFIG_FILE), "CLASSES", "DATASETS")
    return digest([__version__, *(read_record(run / x) for x in (RESULTS_FILE, SEEDS_FILE)), shown])


def _key_of_page(path: Path) -> str | None:
    """Empty for a page with gaps, and None if the file is no report."""
    if not path.is_file():
        return None
    with path.open(encoding="utf-8", errors="replace") as file:
        found = _GENERATOR.search(file.read(1024))
    return found[1] if found else None


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": percent, "duration": duration, "listed": listed}
    environment.filters["pick"] = lambda mappings, key: [each.get(key) for each in mappings]
    return environment.get_template("report.html", globals={"MEANS": MEANS, "version": __version__})
