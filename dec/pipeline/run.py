"""`dec run`: a whole recipe, from its checks to its table."""

from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config_files import config_from, dump_config, settings_of
from dec.console import duration, progress, say
from dec.data.survey import Survey
from dec.device import choose_device
from dec.errors import DecError, one_of
from dec.evaluation.protocols import get_protocol
from dec.evaluation.scoring import validation_sets
from dec.evaluation.tables import print_scores
from dec.files import write_text
from dec.modeling import load_model, save_model
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline import folders
from dec.pipeline.folders import CONFIG_FILE, write_record
from dec.pipeline.keys import Data, input_paths
from dec.pipeline.plan import Plan, with_full_paths
from dec.pipeline.preview import preview
from dec.pipeline.stage import Stage, check_stages, conflict_error

RESULTS_FILE = "results.json"


def run_recipe(
    cfg: CfgNode,
    *,
    baselines: bool = False,
    dry_run: bool = False,
    only: str | None = None,
    store: Path | None = None,
    overwrite: bool = False,
    data: Data | None = None,
) -> dict[str, Any]:
    """Finish what is missing in the config's OUTPUT_DIR, and return the results.

    Args:
        baselines: also train source-only and undivided models with the same settings.
        dry_run: check everything and list the stages, but train nothing.
        only: the name of the one stage to run.
        store: a folder in which runs share their equal stages.
        overwrite: replace work that was done with other settings or data.
        data: the datasets that earlier calls have read.
    """
    if dry_run:
        preview([cfg], store, baselines)
        return {}
    get_protocol(cfg.TEST.PROTOCOL)
    plan = Plan(cfg, data or Data(), store, baselines or bool(only))
    output = plan.output
    folders.refuse_foreign(output, RESULTS_FILE, [MODEL_FILE, CONFIG_FILE])
    validation = validation_sets(cfg)
    for found in validation:
        found.warn()
    stages = [plan.stages[one_of(only, plan.stages, "--stage")]] if only else plan.stages.values()
    conflicts = {n: c for n, c in plan.conflicts().items() if only in (None, n)}
    if conflicts and not overwrite:
        raise conflict_error(conflicts)
    unfinished = [stage for stage in stages if stage.name in conflicts or not stage.is_finished()]
    check_stages(unfinished)
    device = choose_device(cfg.MODEL.DEVICE)
    say(f"{len(unfinished)} of {len(stages)} stages to run, on {device}, in {output}")
    if only:
        _run_alone(plan, plan.stages[only], overwrite)
        return {}

    with folders.owning(output):
        if conflicts or not (output / RESULTS_FILE).exists():
            # Neither may pass for the result of the new settings if this run stops early.
            write_record(output / RESULTS_FILE, {"rows": {}, "seconds": {}})
            (output / MODEL_FILE).unlink(missing_ok=True)
        recipe = with_full_paths(settings_of(cfg)) | {"OUTPUT_DIR": str(output)}
        write_text(output / CONFIG_FILE, dump_config(config_from(recipe)))
        with progress(
            "whole run",
            sum(s.kind.work(plan.data.sources(s.cfg)) for s in unfinished if s.kind.reads_sources),
        ):
            for stage in stages:
                _run_stage(plan, stage, overwrite, validation, stage in unfinished)
        results = _write_results(plan, validation)
    return results


def announce(cfg: CfgNode, results: dict[str, Any]) -> None:
    """Print a finished run's table, and where its predictor is."""
    if results:
        print_scores(results["rows"])
        say(f"The predictor is {Path(cfg.OUTPUT_DIR, MODEL_FILE)}")


def _run_stage(
    plan: Plan, stage: Stage, overwrite: bool, validation: list[Survey], report: bool
) -> None:
    plan.link(stage)
    stage.run(overwrite)
    if stage.name == plan.recipe.final:
        # Colours are in no stage's key, so the recipe's replace those it was trained under.
        colors = settings_of(stage.cfg, "CLASSES.COLORS")
        save_model(load_model(stage.folder, colors), plan.output / MODEL_FILE)
    if report:
        scores = stage.scores(validation) if stage.cfg.DATASETS.TEST else {}
        means = "".join(f", mIoU {s['mIoU']:.1f} on {name}" for name, s in scores.items())
        say(f"{stage.name}: finished in {duration(stage.record['seconds'])}{means}")


def _run_alone(plan: Plan, stage: Stage, overwrite: bool) -> None:
    inputs = [s for s in plan.stages.values() if str(s.folder) in input_paths(stage.cfg)]
    if waiting := [other.name for other in inputs if not other.is_finished()]:
        raise DecError(f"The stage {stage.name} needs these to finish first: {', '.join(waiting)}.")
    plan.link(stage)
    stage.run(overwrite)
    say(f"{stage.name}: finished. Run without --stage to finish the rest and get the results.")


def _write_results(plan: Plan, validation: list[Survey]) -> dict[str, Any]:
    results = {
        "rows": {stage.name: stage.scores(validation) for stage in plan.rows()},
        "seconds": {name: stage.record["seconds"] for name, stage in plan.stages.items()},
    }
    write_record(plan.output / RESULTS_FILE, results)
    return results
