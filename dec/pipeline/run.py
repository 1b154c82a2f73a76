"""`dec run`: a whole recipe, from its checks to its table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config_files import config_from, settings_of
from dec.data.survey import Survey
from dec.device import choose_device
from dec.errors import DecError, one_of
from dec.evaluation.protocols import get_protocol
from dec.evaluation.scoring import checked_validation
from dec.evaluation.tables import print_scores
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline import folders
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE
from dec.pipeline.keys import Data, input_paths
from dec.pipeline.plan import Plan
from dec.pipeline.preview import preview
from dec.pipeline.run_folder import RunFolder
from dec.pipeline.scheduler import run_side_by_side
from dec.pipeline.stage import Stage, check_stages, conflict_error, refuse_to_replace_inputs
from dec.utils.console import Bar, duration, progress, say


def run_recipe(
    cfg: CfgNode,
    *,
    baselines: bool = False,
    dry_run: bool = False,
    only: str | None = None,
    store: Path | None = None,
    overwrite: bool = False,
    devices: Sequence[str] = (),
    data: Data | None = None,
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
    """
    if devices:
        cfg = config_from(settings_of(cfg) | {"MODEL.DEVICE": devices[0]})
    if dry_run:
        preview([cfg], store, baselines)
        return {}
    get_protocol(cfg.TEST.PROTOCOL)
    plan = Plan(cfg, data or Data(), store, baselines or bool(only))
    run, output = RunFolder(plan), plan.output
    folders.refuse_foreign(output, RESULTS_FILE, [MODEL_FILE, CONFIG_FILE])
    refuse_to_replace_inputs(cfg, [output, *(output / name for name in plan.stages)])
    validation = checked_validation(cfg)
    stages = [plan.stages[one_of(only, plan.stages, "--stage")]] if only else plan.stages.values()
    conflicts = {n: c for n, c in plan.conflicts().items() if only in (None, n)}
    if not only and run.final.name not in conflicts and run.holds_other_model():
        conflicts[MODEL_FILE] = "it is not known to be the model that these settings make"
    if conflicts and not overwrite:
        raise conflict_error(conflicts)
    unfinished = [stage for stage in stages if not stage.is_finished()]
    chosen = [str(choose_device(name)) for name in devices or [cfg.MODEL.DEVICE]]
    check_stages(unfinished, trial_run=len(unfinished) > 1)
    say(f"{len(unfinished)} of {len(stages)} stages to run, on {', '.join(chosen)}, in {output}")
    if only:
        _run_alone(plan, plan.stages[only], overwrite)
        return {}

    with folders.owning(output):
        run.open()
        training = (stage for stage in unfinished if stage.kind.reads_sources)
        work = sum(stage.kind.work(plan.data.sources(stage.cfg)) for stage in training)
        for stage in stages:
            plan.link(stage)
            if stage not in unfinished:
                stage.run(wait=True)  # brings its config.yaml up to date
        if run.final not in unfinished:
            run.publish_model()
        with progress("whole run", work) as bar:
            for stage in _run_all(unfinished, chosen, overwrite, bar):
                plan.link(stage)
                if stage is run.final:
                    run.publish_model()
                _report(stage, validation)
        return run.write_results(validation)


def announce(cfg: CfgNode, results: dict[str, Any]) -> None:
    """Print a finished run's table, and where its predictor is."""
    if results:
        print_scores(results["rows"])
        say(f"The predictor is {Path(cfg.OUTPUT_DIR, MODEL_FILE)}")


def _run_all(stages: list[Stage], devices: list[str], overwrite: bool, bar: Bar) -> Iterator[Stage]:
    if len(devices) > 1:
        yield from run_side_by_side(stages, devices, overwrite, bar)
        return
    for stage in stages:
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
