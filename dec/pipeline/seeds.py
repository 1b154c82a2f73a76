"""`dec run --seeds N`: a finished run again with further seeds, for each row's mean and spread."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config import load_config
from dec.config.nodes import changed
from dec.data.survey import Survey
from dec.errors import DecError
from dec.evaluation.scoring import validation_sets
from dec.evaluation.summary import Summary, SummaryRow
from dec.pipeline import folders
from dec.pipeline.folders import CONFIG_FILE, read_record, write_record
from dec.pipeline.pools import PoolCache
from dec.pipeline.recipe import build_recipe
from dec.pipeline.run import run_recipe
from dec.pipeline.run_folder import SEEDS_FILE
from dec.pipeline.stage import Stage
from dec.utils.console import say


def check_seeds(cfg: CfgNode, count: int, stage: str | None) -> None:
    """Fail before the first run if the others would be of no use."""
    if count < 1:
        raise DecError("--seeds must be at least 1.")
    if count > 1 and not cfg.DATASETS.TEST:
        raise DecError("--seeds gives the spread of the scores, so it needs --val.")
    if count > 1 and stage:
        raise DecError("--seeds repeats the whole run, so it does not go with --stage.")
    if count > 1:
        read_record(Path(cfg.OUTPUT_DIR, SEEDS_FILE).expanduser())  # it refuses another's file
        say(f"With --seeds {count}, the run takes {count} times the time and the disk of one.")


def run_further_seeds(
    cfg: CfgNode,
    results: dict[str, Any],
    count: int,
    store: Path | None,
    overwrite: bool,
    devices: Sequence[str],
) -> None:
    """Repeat the config's finished run in its subfolders seed-<n>, and keep and print the spreads.

    The folder's own config has all that was chosen for it, so every seed takes the same steps.
    Its model stays the run's, whichever seed scores best.
    """
    folder = Path(cfg.OUTPUT_DIR).expanduser().absolute()
    first, data = load_config(folder / CONFIG_FILE), PoolCache()
    validation = validation_sets(first)
    runs = [_all_scores(folder, results, validation)]
    specs = build_recipe(first).specs
    baselines = any(specs[row].is_baseline for row in results["rows"] if row in specs)
    seeds = list(range(first.SEED, first.SEED + count))
    for place, seed in enumerate(seeds[1:], start=2):
        say(f"Seed {seed}, which is {place} of {count}", "bold")
        other = changed(first, {"SEED": seed, "OUTPUT_DIR": str(folder / f"seed-{seed}")})
        own = run_recipe(
            other, baselines=baselines, store=store, overwrite=overwrite, devices=devices, data=data
        )
        runs.append(_all_scores(Path(other.OUTPUT_DIR), own, validation))
    rows = {
        row: {name: _spread([run[row][name]["mIoU"] for run in runs]) for name in datasets}
        for row, datasets in runs[0].items()
        if all(row in run for run in runs)
    }
    with folders.owning(folder):
        write_record(folder / SEEDS_FILE, {"seeds": seeds, "rows": rows})
    for name in next(iter(rows.values())):
        lines = [SummaryRow(row, spreads[name]["mIoU"], None) for row, spreads in rows.items()]
        print(Summary(f"mIoU on {name}", lines).render(), flush=True)


def _all_scores(folder: Path, results: dict[str, Any], validation: list[Survey]) -> dict[str, Any]:
    """The rows, after the other whole models that were scored, such as a warm start."""
    others = (Stage.read(folder / x) for x in results["seconds"] if x not in results["rows"])
    scored = (x for x in others if x.cfg.DATASETS.TEST and not x.cfg.MODEL.CATEGORY)
    return {stage.name: stage.scores(validation) for stage in scored} | results["rows"]


def _spread(scores: list[float]) -> dict[str, Any]:
    return {"mIoU": scores, "mean": statistics.mean(scores), "deviation": statistics.stdev(scores)}
