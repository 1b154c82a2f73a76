"""The student of `dec distill` without a recipe."""

from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from dec.config import Settings, load_config, settings_of
from dec.config.nodes import changed
from dec.errors import DecError
from dec.geometry import Resize, middle_size
from dec.modeling.model_file import model_path, read_model_config
from dec.pipeline.folders import CONFIG_FILE

_NORMALISATION = ("MODEL.PIXEL_MEAN", "MODEL.PIXEL_STD")
_FEWER_PIXELS = 2.5  # than its teacher sees; with fewer still, thin objects are lost


def with_teachers_data(given: CfgNode) -> CfgNode:
    """With the teacher's classes, and with its run's datasets where the user gives none."""
    path = model_path(given.DEC.TEACHER)
    inherited = settings_of(read_model_config(path), "CLASSES")
    if (recipe := Path(path.parent, CONFIG_FILE)).exists():
        inherited |= settings_of(load_config(recipe), "DATASETS", "INPUT.SOURCE.SOLID_CLASSES")
    if given.DATASETS.TRAIN:  # the weights are those of other sources
        inherited.pop("DATASETS.TRAIN_WEIGHTS", None)
    if given.DATASETS.TARGET:
        inherited.pop("DATASETS.FRAME_STRIDE", None)
    cfg = changed(given, inherited | settings_of(given))
    if not (cfg.DATASETS.TRAIN and cfg.DATASETS.TARGET):
        raise DecError(
            f"A student needs a source and a target, and {given.DEC.TEACHER} does not name both. "
            "Give --source and --target."
        )
    return cfg


def student_settings(cfg: CfgNode, sizes: np.ndarray) -> Settings:
    """A ViT's student is its own copy. `sizes` is N x 2, of the target's images."""
    chosen, path = settings_of(load_config("default/student.yaml")), cfg.DEC.TEACHER
    teacher, megapixels = read_model_config(path), chosen["INPUT.SOURCE.MEGAPIXELS"]
    is_vit = chosen["MODEL.BACKBONE.NAME"] == teacher.MODEL.BACKBONE.NAME
    if is_vit and teacher.MODEL.META_ARCHITECTURE == "Segmenter":
        resize = Resize.from_config(teacher.INPUT.TEST, teacher.INPUT.TEST.SCALE)
        megapixels = np.prod(resize(middle_size(sizes))) / 1e6
        frozen = min(teacher.MODEL.BACKBONE.FREEZE_AT, chosen["MODEL.BACKBONE.FREEZE_AT"])
        chosen |= settings_of(teacher, "MODEL.TIMM", "MODEL.SEM_SEG_HEAD", *_NORMALISATION) | {
            "MODEL.WEIGHTS": path,
            "MODEL.BACKBONE.WEIGHTS": "",
            "MODEL.BACKBONE.FREEZE_AT": frozen,
            "DEC.WARM_START": False,
        }
    return chosen | {"INPUT.SOURCE.MEGAPIXELS": float(megapixels / _FEWER_PIXELS)}
