"""`tools/train_net.py --eval-only`: the scores of one model file."""

from pathlib import Path

from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.config.files import COMMAND_LINE
from dec.config.nodes import prediction_settings, statement_of
from dec.config.relocation import record_beside
from dec.device import choose_device
from dec.errors import DecError
from dec.evaluation.evaluator import Scores
from dec.evaluation.protocols import get_protocol
from dec.evaluation.scoring import score_model, validation_sets
from dec.evaluation.tables import print_scores
from dec.modeling import load_segmenter
from dec.modeling.model_file import MODEL_FILE, model_path
from dec.pipeline.folders import RESULTS_FILE, read_record, write_record
from dec.utils.console import say


def evaluate(cfg: CfgNode, file: str | Path = "") -> dict[str, Scores]:
    """Score a model on DATASETS.TEST, and write the scores to OUTPUT_DIR/inference.

    A model file describes its own network and classes. The config changes only how it predicts.
    """
    if not cfg.DATASETS.TEST:
        raise DecError("There is nothing to score on. Set DATASETS.TEST.")
    path, results = (
        _model_to_score(cfg, Path(file)),
        Path(cfg.OUTPUT_DIR, "inference", RESULTS_FILE),
    )
    read_record(results)  # it refuses a file that is not ours
    say(f"Scoring {path}")
    model = load_segmenter(path, prediction_settings(cfg)).to(choose_device(cfg.MODEL.DEVICE))
    protocol, scores = get_protocol(cfg.TEST.PROTOCOL), {}
    for found in validation_sets(cfg, model.category.classes):
        found.warn()
        scores[found.dataset.name] = score_model(model, found, protocol, mixed=cfg.TEST.AMP)[0]
    if comm.is_main_process():
        print_scores({"IoU": scores})
        write_record(results.expanduser(), {"rows": {str(path): scores}, "seconds": {}})
        say(f"The scores are in {results}")
    return scores


def _model_to_score(cfg: CfgNode, file: Path) -> Path:
    """MODEL.WEIGHTS, or else the model in OUTPUT_DIR.

    In a run's or a stage's own config, MODEL.WEIGHTS is where it started, and its model is meant.
    """
    if not record_beside(file) or statement_of(cfg).own.get("MODEL.WEIGHTS") == COMMAND_LINE:
        return model_path(cfg.MODEL.WEIGHTS or cfg.OUTPUT_DIR)
    return model_path(cfg.OUTPUT_DIR if Path(cfg.OUTPUT_DIR, MODEL_FILE).exists() else file.parent)
