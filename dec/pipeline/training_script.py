"""`tools/train_net.py`: one stage in OUTPUT_DIR itself, or a recipe of several below it."""

from pathlib import Path

from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.config import Settings, settings_of
from dec.errors import DecError
from dec.evaluation.evaluator import Scores
from dec.evaluation.scoring import checked_validation
from dec.evaluation.tables import print_scores
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline.chosen_division import with_division
from dec.pipeline.folders import RESULTS_FILE, STAGE_FILE, read_record
from dec.pipeline.keys import input_paths
from dec.pipeline.pools import PoolCache
from dec.pipeline.recipe import build_recipe
from dec.pipeline.run import announce, run_recipe
from dec.pipeline.stage import Stage, key_on_disk, refuse_to_replace_inputs
from dec.pipeline.stage_settings import stage_settings, with_classes
from dec.pipeline.unread import refuse_unread
from dec.utils.console import say


def train(cfg: CfgNode, overwrite: bool = False, is_stage: bool = False) -> dict[str, Scores]:
    """Train what the config describes, from where it stopped, and score the result.

    A config `is_stage` if it has keys under STAGE, or if the caller knows it to be one.
    """
    cfg = with_division(with_classes(cfg), PoolCache())
    if is_stage or settings_of(cfg, "STAGE"):
        refuse_unread(cfg, lambda x: stage_settings(settings_of(x)))
        return _run_stage(cfg, settings_of(cfg), overwrite)
    recipe = build_recipe(cfg)
    needed = [spec for spec in recipe.specs.values() if not spec.is_baseline]
    if len(needed) > 1 or Path(cfg.OUTPUT_DIR, RESULTS_FILE).expanduser().exists():
        results = run_recipe(cfg, overwrite=overwrite)
        announce(cfg, results)
        return results["rows"][recipe.final]
    refuse_unread(cfg, lambda x: build_recipe(x).read_settings())
    return _run_stage(cfg, needed[0].settings, overwrite)


def _run_stage(cfg: CfgNode, settings: Settings, overwrite: bool) -> dict[str, Scores]:
    folder = Path(cfg.OUTPUT_DIR).expanduser().absolute()
    refuse_to_replace_inputs(cfg, [folder])
    stage, validation = (
        Stage.at(folder, settings, PoolCache(), key_on_disk),
        checked_validation(cfg),
    )
    if not stage.is_finished():
        _refuse_inputs_of_other_data(stage)
        stage.kind.check()
    comm.synchronize()  # all processes have read the folder by now
    stage.run(overwrite)
    say(f"The stage in {folder} is finished.")
    scores = stage.scores(validation)
    if comm.is_main_process():
        print_scores({stage.name: scores})
    return scores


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
