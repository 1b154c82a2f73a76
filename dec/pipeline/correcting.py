"""`dec correct`: the config of a run that tunes a finished one, and what it has gained."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config import Settings, is_under, load_config, settings_of
from dec.config.nodes import changed
from dec.data.catalog import get_all_datasets
from dec.data.pool import labelled_surveys
from dec.device import choose_device
from dec.errors import DecError
from dec.evaluation.scored_images import SCORED_FILES
from dec.evaluation.tables import print_scores
from dec.inference import Predictor
from dec.modeling.inheritance import load_whole
from dec.modeling.model_file import MODEL_FILE, have_equal_weights, model_path
from dec.pipeline import folders
from dec.pipeline.correction import BEFORE, CORRECTED, HELD_OUT
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE, SCORES_FILE, STAGE_FILE, read_record
from dec.pipeline.labelled import Handover, with_corrections
from dec.pipeline.plan import Plan
from dec.pipeline.pools import PoolCache
from dec.utils.console import say
from dec.utils.files import atomic

# How the run trained carries over. Its network is in the model file, and its methods are done.
_KEPT = ("PROJECTS", "SEED", "HOOKS", "DATASETS", "TEST", "DATALOADER", "INPUT", "SOLVER")
_DROPPED = ("INPUT.TEST", "SOLVER.EMA", "DATASETS.HELD_OUT", "TEST.EVAL_PERIOD")
_FIRST_STEPS, _STEPS_AN_IMAGE, _MOST_STEPS = 400, 40, 3000
# Averaging with the first model keeps the classes that the corrections happen to lack.
_TUNING: Settings = {"SOLVER.WARMUP_ITERS": 20, "SOLVER.START_SHARE": 0.25}


def correction_config(run: Path, given: Handover, changes: CfgNode, overwrite: bool) -> CfgNode:
    """Gathers the corrections in the OUTPUT_DIR of `changes`, which holds what the user has set."""
    run = run.expanduser().absolute()
    run = run.parent if run.name == MODEL_FILE else run
    output = Path(changes.OUTPUT_DIR).expanduser().absolute()
    if not (run / RESULTS_FILE).is_file() or not (run / CONFIG_FILE).is_file():
        raise DecError(f"{run} is not a run's folder: it lacks {RESULTS_FILE} or {CONFIG_FILE}.")
    if output.resolve().is_relative_to(run.resolve()):
        raise DecError(f"{run} stays as it is. Give --output a new folder outside it.")
    folders.refuse_foreign(output, RESULTS_FILE, [MODEL_FILE, CONFIG_FILE])
    model, stated = load_whole(model_path(run)), settings_of(changes)
    settings = {
        key: value
        for key, value in settings_of(load_config(run / CONFIG_FILE)).items()
        if is_under(key, *_KEPT) and not is_under(key, *_DROPPED)
    }
    settings |= settings_of(model.cfg, "CLASSES", "PROJECTS") | {
        "DEC.CORRECTS": str(model_path(run))
    }
    cfg = changed(changes, settings | stated)
    _refuse_lost_sources(cfg)
    predictor = Predictor(model.to(choose_device(cfg.MODEL.DEVICE)))
    given = replace(
        given, near=[run.parent], predict=predictor, value_range=predictor.value_range or ()
    )
    cfg, unseen = with_corrections(cfg, given, output, overwrite)
    return changed(cfg, {k: stated.get(k, x) for k, x in _schedule(cfg, unseen).items()})


def _refuse_lost_sources(cfg: CfgNode) -> None:
    try:
        if cfg.DATASETS.LABELLED_SHARE < 1:
            get_all_datasets(cfg.DATASETS.TRAIN)
    except DecError as error:
        raise DecError(
            f"The run's sources are needed, so that the model forgets nothing. {error} Name their "
            "place with DATASETS.TRAIN, or do without them with DATASETS.LABELLED_SHARE 1."
        ) from None


def _schedule(cfg: CfgNode, unseen: list[str]) -> Settings:
    """Only images that the first model has not learnt from can be held out."""
    images = sum(len(found.records) for found in labelled_surveys(cfg))
    steps = min(_FIRST_STEPS + _STEPS_AN_IMAGE * images, _MOST_STEPS)
    in_turn = {} if cfg.DATASETS.TEST else {"DEC.IN_TURN": unseen}
    return _TUNING | in_turn | {"SOLVER.MAX_ITER": steps}


def reuse_scores(cfg: CfgNode) -> None:
    """Make the stage `before` the very stage that made the model, which has been scored already."""
    plan, model = Plan(cfg, PoolCache(), None, False), model_path(cfg.DEC.CORRECTS)
    before = plan.stages[BEFORE]
    rows = (
        model.parent / name for name in reversed(read_record(model.parent / RESULTS_FILE)["rows"])
    )
    made = (x for x in rows if (x / MODEL_FILE).exists() and have_equal_weights(x, model))
    if before.folder.exists() or not (origin := next(made, None)):
        return
    with folders.owning(plan.output):
        replace(before, key=read_record(origin / STAGE_FILE)["key"]).adopt(model, seconds=0)
        for file in (x for pattern in (SCORES_FILE, SCORED_FILES) for x in origin.glob(pattern)):
            with atomic(before.folder / file.relative_to(origin)) as temporary:
                shutil.copyfile(file, temporary)


def announce_gain(cfg: CfgNode, results: dict[str, Any]) -> None:
    """Say in a line for each dataset what the corrections have brought."""
    rows = results["rows"]
    if HELD_OUT in results["seconds"]:
        rows = read_record(Path(cfg.OUTPUT_DIR, HELD_OUT, SCORES_FILE).expanduser())["scores"]
        print_scores(rows)
    for dataset, before in rows[BEFORE].items():
        after = rows[CORRECTED][dataset]
        means = {(before.get(x), after.get(x)): x for x in ("mIoU-source", "mIoU")}
        gains = [
            f"{name} went from {old:.1f} to {new:.1f} ({new - old:+.1f})"
            for (old, new), name in reversed(means.items())
            if old is not None and new is not None
        ]
        say(f"On {dataset}, {', and '.join(gains)}.")
    if HELD_OUT in results["seconds"]:
        say(
            "Each image was scored by a model that was tuned without it. So few images give a "
            "rough figure, and what was left of the pre-annotations favours the first model."
        )
    elif not rows[BEFORE]:
        say("Nothing was scored. That needs --val, or two newly corrected images to hold out.")
