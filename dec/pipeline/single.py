"""`tools/train_net.py`: one stage, or the scores of one model file."""

from collections.abc import Sequence
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.config_files import config_from, is_under, parse_overrides, settings_of
from dec.device import choose_device
from dec.errors import DecError
from dec.evaluation import evaluate_model
from dec.evaluation.evaluator import Scores
from dec.evaluation.protocols import get_protocol
from dec.evaluation.scoring import checked_validation, validation_sets
from dec.evaluation.tables import print_scores
from dec.modeling import load_segmenter
from dec.modeling.model_file import MODEL_FILE, model_path
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE, STAGE_FILE, read_record
from dec.pipeline.keys import Data, identity, input_paths
from dec.pipeline.plan import with_full_paths
from dec.pipeline.recipe import Recipe, build_recipe, recipe_class
from dec.pipeline.run import announce, run_recipe
from dec.pipeline.stage import Stage, key_on_disk, refuse_to_replace_inputs
from dec.utils.console import say, warn


def run_stage(cfg: CfgNode, overwrite: bool = False) -> dict[str, Scores]:
    """Run the config as one stage, from its checkpoint if it has one, and score the result."""
    folder = Path(cfg.OUTPUT_DIR).expanduser().absolute()
    cfg = config_from(with_full_paths(settings_of(cfg)) | {"OUTPUT_DIR": str(folder)})
    if recipe_class(cfg) is not Recipe and not input_paths(cfg):
        return _run_whole(cfg, overwrite)
    get_protocol(cfg.TEST.PROTOCOL)
    refuse_to_replace_inputs(cfg, [folder])
    stage = Stage(folder.name, cfg, identity(cfg, Data(), key_on_disk))
    validation = checked_validation(cfg)
    if not stage.is_finished():
        if comm.get_world_size() > 1 and not stage.kind.is_distributed:
            raise DecError(f"The stage {stage.name} runs in one process. Leave out --num-gpus.")
        _refuse_inputs_of_other_data(stage)
        stage.kind.check()
    if cfg.DEC.WARM_START or cfg.DEC.STEP_SCALE != 1 or settings_of(cfg, "DEC.ENSEMBLE"):
        warn("This trains the top-level network alone. Only `dec run` reads the DEC section.")
    stage.run(overwrite)
    say(f"The stage in {folder} is finished.")
    return _shown(stage.name, stage.scores(validation))


def _refuse_inputs_of_other_data(stage: Stage) -> None:
    """Masks, labels and domains are stored by each image's place in the data."""
    for path in map(Path, input_paths(stage.cfg)):
        if path.is_dir() and not (path / MODEL_FILE).exists():
            theirs = read_record(path / STAGE_FILE)["identity"]
            for data in (
                theirs.keys() & stage.identity.keys() & {"the source data", "the target data"}
            ):
                if theirs[data] != stage.identity[data]:
                    raise DecError(
                        f"{path} was made before {data} changed. Make it again with `dec run`."
                    )


def _run_whole(cfg: CfgNode, overwrite: bool) -> dict[str, Scores]:
    """A method whose network cannot train without the stages before it."""
    if comm.get_world_size() > 1:
        raise DecError(
            "This recipe has several stages. Start it with `dec run`, and give a stage's own "
            "config.yaml to several processes."
        )
    results = run_recipe(cfg, overwrite=overwrite)
    announce(cfg, results)
    return results["rows"][build_recipe(cfg).final]


def evaluate(
    cfg: CfgNode, overrides: Sequence[str] = (), file: str | Path = ""
) -> dict[str, Scores]:
    """Score MODEL.WEIGHTS, or else the model file in OUTPUT_DIR, on DATASETS.TEST.

    If the config's `file` is a run's or a stage's own, the model beside it is scored unless the
    `overrides` name another: its MODEL.WEIGHTS are where it started, and it may have been moved.
    A model file describes its own network and classes; only INPUT.TEST in `overrides` changes it.
    """
    if not cfg.DATASETS.TEST:
        raise DecError("There is nothing to score on. Set DATASETS.TEST.")
    given, path = parse_overrides(overrides), cfg.MODEL.WEIGHTS or cfg.OUTPUT_DIR
    beside = Path(file).parent
    if Path(file).name == CONFIG_FILE and any(
        (beside / x).exists() for x in (STAGE_FILE, RESULTS_FILE)
    ):
        path = given.get("MODEL.WEIGHTS") or given.get("OUTPUT_DIR") or beside
    changes = {key: value for key, value in given.items() if is_under(key, "INPUT.TEST")}
    say(f"Scoring {model_path(path)}")
    model = load_segmenter(path, changes).to(choose_device(cfg.MODEL.DEVICE))
    protocol, scores = get_protocol(cfg.TEST.PROTOCOL), {}
    for found in validation_sets(cfg, model.category.classes):
        found.warn()
        scores[found.dataset.name] = evaluate_model(model, found, protocol)
    return _shown("IoU", scores)


def _shown(title: str, scores: dict[str, Scores]) -> dict[str, Scores]:
    if comm.is_main_process():
        print_scores({title: scores})
    return scores
