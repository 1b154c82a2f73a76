"""A stage's settings, made concrete."""

import os
from statistics import geometric_mean

from detectron2.config import CfgNode

from dec.classes import CITYSCAPES
from dec.config import Settings, config_from, read_by_stage
from dec.config.declaration import DECLARED, setting_of, with_paths
from dec.config.format1 import earlier_value
from dec.config.nodes import changed, defaults
from dec.data import classes_of
from dec.data.catalog import full_name
from dec.modeling.backbones.timm_encoder import pretrained_normalization
from dec.modeling.weights import is_remote
from dec.pipeline.keys import Identity
from dec.pipeline.stages import stage_kind


def stage_settings(stated: Settings) -> Settings:
    """All that a stage reads, as it holds in any working directory and on any machine."""
    stated = _labelled_sizes(stated) | stated
    read = read_by_stage(pretrained_normalization(stated) | stated)
    settings = {
        k: x for k, x in read.items() if k in stated or DECLARED[k].keyed or DECLARED[k].stored
    }
    return with_full_paths(settings | {k: x for k, x in stated.items() if setting_of(k).predicts})


def _labelled_sizes(stated: Settings) -> Settings:
    """Without sizes for the target, its labelled images vary about the size of prediction."""
    values = defaults() | stated
    has_sizes = values["ADAPTATION.METHODS"] or "INPUT.TARGET.SCALES" in stated
    if has_sizes or not values["DATASETS.LABELLED"] or values["STAGE.KIND"] != "train":
        return {}
    scales = values["INPUT.SOURCE.SCALES"]
    factor = values["INPUT.TEST.SCALE"] / geometric_mean(scales)
    sizes = {f"INPUT.TARGET.{x}": values[f"INPUT.TEST.{x}"] for x in ("BOX", "MEGAPIXELS")}
    return sizes | {"INPUT.TARGET.SCALES": [round(factor * x, 3) for x in scales]}


def as_before(stated: Settings, earlier: Identity) -> Settings:
    """With the earlier values of what must not make a stage run again.

    Stored masks stay as they were predicted, and a normalisation that we chose stays as it was.
    """
    settings = {
        key: earlier_value(key, earlier) for key in pretrained_normalization(stated)
    } | stated
    if not stage_kind(config_from(stated)).predicts:
        return settings
    predicted = {key: value for key, value in earlier.items() if setting_of(key).predicts}
    return {key: x for key, x in settings.items() if not setting_of(key).predicts} | predicted


def with_full_paths(settings: Settings) -> Settings:
    """The settings as they hold in any working directory."""

    def full(path: str, kind: str) -> str:
        if kind == "dataset":
            return full_name(path)
        is_file = kind != "weights" or not is_remote(path)
        return os.path.abspath(os.path.expanduser(path)) if is_file else path

    return with_paths(settings, full)


def with_classes(cfg: CfgNode) -> CfgNode:
    """With the sources' own classes, if the config names none."""
    if cfg.CLASSES.NAMES or not cfg.DATASETS.TRAIN:
        return cfg
    classes = classes_of(cfg.DATASETS.TRAIN)
    return cfg if classes == CITYSCAPES else changed(cfg, {"CLASSES.NAMES": list(classes.names)})
