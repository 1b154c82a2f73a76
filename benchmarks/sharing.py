"""Rows on DEC at the cost of one network, against four category models."""

from pathlib import Path

import numpy as np

from benchmarks.measuring import Measurement, at_sizes, seconds
from benchmarks.training import NARROW, on_samples, step_seconds
from dec.config import Settings, config_from, load_config, settings_of
from dec.device import choose_device
from dec.division import Division
from dec.geometry import Size
from dec.inference import Predictor
from dec.modeling import DEC, build_model
from dec.pipeline.recipe import Recipe
from dec.utils.memory import keep_freed_memory

_SHARED = {"MODEL.META_ARCHITECTURE": "SharedDEC", "DEC.DIVISION": "B+V+H+T"}


def shared_step(folder: Path, quick: bool) -> Measurement:
    """A step of each of four category models, over one of the shared model."""
    ratios = {}
    for name in ("frozen_dinov2", "best"):
        settings = _settings(name, quick)
        ours = on_samples(settings, folder, (64, 64) if quick else (168, 224), quick)
        separate = sum(step_seconds(ours | category, quick) for category in _categories())
        ratios[name] = separate / step_seconds(ours | _SHARED, quick)
    return Measurement(ratios[name], "; ".join(f"{n}: {x:.1f}x" for n, x in ratios.items()))


def shared_prediction(folder: Path, quick: bool) -> Measurement:
    """Four DINOv2-S models and the ensemble, over the shared model."""
    return _against_dec(_settings("frozen_dinov2", quick), _SHARED, quick)


def student_prediction(folder: Path, quick: bool) -> Measurement:
    """Four ResNet-18 models and the ensemble, over one ResNet-18."""
    return _against_dec(_settings("base_r18", quick), {}, quick)


def _against_dec(network: Settings, changes: Settings, quick: bool) -> Measurement:
    keep_freed_memory()
    ensemble = Recipe(load_config("streets/dec_r18.yaml")).specs["ensemble"].settings
    parts = [*(network | category for category in _categories()), ensemble, network | changes]
    *models, fuser, single = (build_model(config_from(part)) for part in parts)
    theirs, ours = (Predictor(x.to(choose_device())) for x in (DEC.assemble(models, fuser), single))

    def times(size: Size) -> tuple[float, float]:
        image = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
        return seconds(lambda: theirs(image)), seconds(lambda: ours(image))

    return at_sizes(times, [(32, 32)] if quick else [(96, 320), (187, 621)])


def _settings(name: str, quick: bool) -> Settings:
    return settings_of(load_config(f"streets/{name}.yaml")) | (NARROW if quick else {})


def _categories() -> list[Settings]:
    division = Division.from_config(config_from(_SHARED))
    assert division is not None
    return [{"MODEL.CATEGORY": category.member_names} for category in division.categories.values()]
