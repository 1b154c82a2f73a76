"""The recipe of a run that names none, fitted to the data and the device."""

import math
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from dec.classes import Classes
from dec.config import Settings, load_config, settings_of
from dec.config.nodes import changed
from dec.data.catalog import full_name
from dec.data.media.listing import VIDEO_SUFFIXES, find_files, is_video
from dec.data.media.video import count_frames
from dec.data.pool import Pool
from dec.device import choose_device
from dec.geometry import Resize, middle_size
from dec.pipeline.chosen_division import chosen_categories
from dec.pipeline.default_student import student_settings, with_teachers_data
from dec.pipeline.pools import PoolCache
from dec.pipeline.stage_settings import with_classes
from dec.utils.console import say

_MOST_FRAMES = 600  # of all videos together; more would differ little, and take long to store
_MOST_ENLARGEMENT = 8  # of an image's area
_DOMINANT = 0.9  # a class with more of the sources' pixels wins every doubtful pseudo-label
_SEE_THROUGH = ("vegetation", "tree", "fence", "bicycle", "motorcycle")
_PATCH = 14  # DINOv2's
_ROLES = ("SOURCE", "TARGET", "TEST")


def default_recipe(given: CfgNode, data: PoolCache) -> CfgNode:
    """The settings that the user has `given`, over those that we choose. Says what it chose."""
    given = with_teachers_data(given) if given.DEC.TEACHER else with_classes(given)
    stated, has_gpu = settings_of(given), choose_device(given.MODEL.DEVICE).type == "cuda"
    if frames := sum(map(count_frames, _videos(given))):
        stated = {"DATASETS.FRAME_STRIDE": math.ceil(frames / _MOST_FRAMES)} | stated
    cfg = changed(given, stated)
    sizes = (data.target(cfg) if cfg.DATASETS.TARGET else data.sources(cfg)).sizes
    sources = data.sources(cfg)
    chosen = student_settings(cfg, sizes) if cfg.DEC.TEACHER else _training(cfg, has_gpu, sources)
    cfg = changed(cfg, chosen | stated)
    cfg = changed(cfg, _fitted_sizes(cfg, sizes, stated) | stated)
    _explain(cfg, sizes, frames, has_gpu, _method(cfg, sources))
    return cfg


def _training(cfg: CfgNode, has_gpu: bool, sources: Pool) -> Settings:
    unadapted = "dominant_class" if _dominant_class(cfg, sources) else "source_only"
    adapts = cfg.DATASETS.TARGET and unadapted == "source_only"
    if settings_of(cfg, "ADAPTATION.METHODS"):
        adapts = cfg.ADAPTATION.METHODS
    chosen = settings_of(load_config(f"default/{'adapted' if adapts else unadapted}.yaml"))
    if has_gpu:
        chosen |= (on_gpu := settings_of(load_config("default/gpu.yaml")))
        chosen["DEC.SOURCE_MODELS.SOLVER.IMS_PER_BATCH"] = on_gpu["SOLVER.IMS_PER_BATCH"]
    classes = Classes.from_config(cfg)
    chosen["INPUT.SOURCE.SOLID_CLASSES"] = [name for name in _SEE_THROUGH if name in classes]
    if cfg.DEC.DIVISION or cfg.DEC.CATEGORIES:
        return chosen | {"MODEL.META_ARCHITECTURE": "SharedDEC"}
    return chosen | {"DEC.BASELINE_CATEGORIES": chosen_categories(cfg, sources)}


def _dominant_class(cfg: CfgNode, sources: Pool) -> str:
    pixels = sources.probabilities @ sources.class_pixels
    is_dominant = pixels.max() > _DOMINANT * pixels.sum()
    return Classes.from_config(cfg).names[pixels.argmax()] if is_dominant else ""


def _videos(cfg: CfgNode) -> list[Path]:
    paths = [Path(full_name(name)) for name in cfg.DATASETS.TARGET]
    inside = [
        Path(x) for path in paths if path.is_absolute() for _, x in find_files(path, VIDEO_SUFFIXES)
    ]
    return [path for path in paths if path.is_file() and is_video(path)] + inside


def _fitted_sizes(cfg: CfgNode, sizes: np.ndarray, stated: Settings) -> Settings:
    """Small images get a smaller working size, and crops that fit in it. `sizes` is N x 2."""
    area = np.median(sizes.prod(axis=1)) / 1e6
    fitted = float(f"{min(cfg.INPUT.SOURCE.MEGAPIXELS, _MOST_ENLARGEMENT * area):.2g}")
    megapixels = stated.get("INPUT.SOURCE.MEGAPIXELS") or fitted
    resized = np.median(
        sizes * np.sqrt(megapixels * 1e6 / sizes.prod(axis=1, keepdims=True)), axis=0
    )
    fitting = np.maximum(resized // _PATCH, 2) * _PATCH
    return {f"INPUT.{role}.MEGAPIXELS": megapixels for role in _ROLES} | {
        "INPUT.CROP.SIZE": np.minimum(cfg.INPUT.CROP.SIZE, fitting).astype(int).tolist()
    }


def _explain(cfg: CfgNode, sizes: np.ndarray, frames: int, has_gpu: bool, method: str) -> None:
    names = Classes.from_config(cfg).names
    size = middle_size(sizes)
    resize = Resize.from_config(cfg.INPUT.TEST, cfg.INPUT.TEST.SCALE)
    lines = [
        f"Classes: {', '.join(names[:8])}" + (f" and {len(names) - 8} more." if names[8:] else "."),
        "Size: the network sees an image of {1} x {0} at {3} x {2}".format(*size, *resize(size))
        + f" ({resize}), so that objects are alike in size in all datasets.",
        f"Network: {cfg.MODEL.TIMM.NAME or cfg.MODEL.BACKBONE.NAME}, on {cfg.SOLVER.IMS_PER_BATCH} "
        "crops of {1} x {0} a step".format(*cfg.INPUT.CROP.SIZE)
        + f", which suits a {'GPU' if has_gpu else 'CPU'}.",
        f"Method: {method}.",
    ]
    if solid := cfg.INPUT.SOURCE.SOLID_CLASSES:
        lines.append(f"Labels: the gaps in {', '.join(solid)} are filled, as people draw them.")
    if frames:
        stride = cfg.DATASETS.FRAME_STRIDE
        lines.append(f"Video: 1 frame in {stride}, about {frames // stride:,} of {frames:,}.")
    say(
        "\n  ".join(
            ["These were chosen from the data. Settings after the flags change them.", *lines]
        )
    )


def _method(cfg: CfgNode, sources: Pool) -> str:
    if cfg.DEC.TEACHER:
        start = "a copy of the teacher" if cfg.MODEL.WEIGHTS else "a new network"
        return f"{start} learns the teacher's labels for the target, mixed with the sources"
    if cfg.ADAPTATION.METHODS:
        return f"the sources, then {' and '.join(cfg.ADAPTATION.METHODS)} on the target"
    if not cfg.DATASETS.TARGET:
        return "the sources alone, since there is no --target"
    if name := _dominant_class(cfg, sources):
        return (
            "the sources alone and not the target, since self-training would let "
            f"'{name}' erode the rare classes"
        )
    return "the sources alone, as ADAPTATION.METHODS says"
