"""`dec run`: a whole recipe, from its checks to its table."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.config.nodes import changed
from dec.data.catalog import get_all_datasets
from dec.data.survey import Survey
from dec.device import choose_device
from dec.errors import DecError, one_of
from dec.evaluation.scoring import checked_validation
from dec.evaluation.tables import print_scores
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline import folders
from dec.pipeline.budget import estimate, is_quick_to_time
from dec.pipeline.choices import chosen_recipe, warn_of_unsuitable_sizes, with_steps
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE
from dec.pipeline.keys import input_paths
from dec.pipeline.plan import Plan
from dec.pipeline.pools import PoolCache
from dec.pipeline.preview import preview
from dec.pipeline.run_folder import RunFolder
from dec.pipeline.scheduler import run_side_by_side
from dec.pipeline.stage import Stage, check_stages, conflict_error, refuse_to_replace_inputs
from dec.utils.console import duration, progress, say

_NOT_TIMED = "steps this large are timed only on a GPU, or with --minutes."


def run_recipe(
    cfg: CfgNode,
    *,
    baselines: bool = False,
    dry_run: bool = False,
    only: str | None = None,
    store: Path | None = None,
    overwrite: bool = False,
    devices: Sequence[str] = (),
    data: PoolCache | None = None,
    minutes: float | None = None,
    has_recipe: bool = True,
) -> dict[str, Any]:
    """Finish what is missing in the config's OUTPUT_DIR, and return the results.

    Args:
        baselines: also train source-only and undivided models with the same settings.
        dry_run: check everything and list the stages, but train nothing.
        only: the name of the one stage to run.
        store: a folder in which runs share their equal stages.
        overwrite: replace work that was done with other settings or data.
        devices: with several, independent stages run side by side, one on each.
        data: the datasets that earlier calls have read.
        minutes: scale the steps so that the run and its report take about this long.
        has_recipe: if not, the config holds only changes to a recipe that is chosen from the data.
    """
    started, data = time.monotonic(), data or PoolCache()
    plan_for = partial(Plan, data=data, store=store, baselines=baselines or bool(only))
    cfg = changed(cfg, {"MODEL.DEVICE": devices[0]}) if devices else cfg
    cfg, minutes = chosen_recipe(cfg, has_recipe, minutes, data)
    cfg = with_steps(plan_for, cfg, minutes, started) if minutes else cfg
    if dry_run:
        preview([cfg], store, baselines)
    plan = plan_for(cfg)
    warn_of_unsuitable_sizes(cfg, data)
    if dry_run:
        if not minutes:
            say(f"Time: {estimate(plan) if is_quick_to_time(plan) else _NOT_TIMED}")
        return {}
    validation = checked_validation(cfg)
    get_all_datasets(cfg.DATASETS.TARGET)  # it must be there, even if only the report reads it
    names = [one_of(only, plan.stages, "--stage")] if only else plan.stages
    stages = [plan.stages[name] for name in names]
    _refuse_to_lose_work(plan, only, overwrite)
    unfinished = [stage for stage in stages if not stage.is_finished()]
    chosen = [str(choose_device(name)) for name in devices or [cfg.MODEL.DEVICE]]
    check_stages(unfinished, trial_run=len(unfinished) > 1)
    where = f"on {', '.join(chosen)}, in {plan.output}"
    say(f"{len(unfinished)} of {len(stages)} stages to run, {where}")
    if only:
        _run_alone(plan, plan.stages[only], overwrite)
        return {}
    with RunFolder(plan, minutes).opened() as run:
        for stage in stages:
            if stage not in unfinished:
                stage.run(wait=True)  # brings its config.yaml up to date
                run.add(stage)
        with closing(_run_all(plan, unfinished, chosen, overwrite)) as finished:
            for stage in finished:
                run.add(stage)
                _report(stage, validation)
        return run.write_results(validation)


def announce(cfg: CfgNode, results: dict[str, Any]) -> None:
    """Print a finished run's table, and where its model is."""
    if results and comm.is_main_process():
        print_scores(results["rows"])
        say(f"The model is {Path(cfg.OUTPUT_DIR, MODEL_FILE)}")


def _refuse_to_lose_work(plan: Plan, only: str | None, overwrite: bool) -> None:
    output = plan.output
    folders.refuse_foreign(output, RESULTS_FILE, [MODEL_FILE, CONFIG_FILE])
    refuse_to_replace_inputs(plan.cfg, [output, *(output / name for name in plan.stages)])
    conflicts = {name: x for name, x in plan.conflicts().items() if only in (None, name)}
    if not only and plan.recipe.final not in conflicts and RunFolder(plan).holds_other_model():
        conflicts[MODEL_FILE] = "it is not known to be the model that these settings make"
    if conflicts and not overwrite:
        raise conflict_error(conflicts)


def _run_all(
    plan: Plan, stages: list[Stage], devices: list[str], overwrite: bool
) -> Generator[Stage, None, None]:
    training = (stage for stage in stages if stage.kind.reads_sources)
    work = sum(stage.kind.work(plan.data.sources(stage.cfg)) for stage in training)
    with progress("whole run", work) as bar:
        if len(devices) > 1:
            yield from run_side_by_side(stages, devices, overwrite, bar)
        for stage in stages if len(devices) == 1 else []:
            stage.run(overwrite, wait=True)
            yield stage


def _report(stage: Stage, validation: list[Survey]) -> None:
    scores = stage.scores(validation) if stage.cfg.DATASETS.TEST else {}
    means = "".join(f", mIoU {s['mIoU']:.1f} on {name}" for name, s in scores.items())
    say(f"{stage.name}: finished in {duration(stage.record['seconds'])}{means}")


def _run_alone(plan: Plan, stage: Stage, overwrite: bool) -> None:
    inputs = [s for s in plan.stages.values() if str(s.folder) in input_paths(stage.cfg)]
    if waiting := [other.name for other in inputs if not other.is_finished()]:
        raise DecError(f"The stage {stage.name} needs these to finish first: {', '.join(waiting)}.")
    plan.link(stage)
    stage.run(overwrite)
    plan.link(stage)
    say(f"{stage.name}: finished. Run without --stage to finish the rest and get the results.")
