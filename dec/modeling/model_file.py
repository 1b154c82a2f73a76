"""The model file: weights, settings and classes in one safetensors file. It holds no code."""

import json
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from dec.classes import Classes
from dec.config_files import Settings, config_from, is_under, settings_of, unknown_keys
from dec.errors import DecError
from dec.modeling.base import Model, build_model
from dec.modeling.weights import load_exactly
from dec.utils.files import atomic, check_format_version

FORMAT_VERSION = 1
MODEL_FILE = "model.safetensors"
_NOT_THE_MODELS = ("MODEL.DEVICE", "MODEL.WEIGHTS", "MODEL.BACKBONE.WEIGHTS")


def model_settings(model: Model) -> Settings:
    """All that `build_model` needs to build this model again."""
    division = ["DEC.DIVISION", "DEC.CATEGORIES"] if model.is_fuser or model.categories else []
    settings = settings_of(model.cfg, "PROJECTS", "MODEL", "INPUT.TEST", *division)
    classes = Classes.from_config(model.cfg)
    return {
        key: value for key, value in settings.items() if not is_under(key, *_NOT_THE_MODELS)
    } | {
        "CLASSES.NAMES": list(classes.names),
        "CLASSES.COLORS": [list(color) for color in classes.colors],
    }


def save_model(model: Model, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "settings": model_settings(model)}
    tensors = {name: tensor.contiguous().cpu() for name, tensor in model.state_dict().items()}
    with atomic(path) as temporary:
        temporary.write_bytes(save(tensors, {"dec": json.dumps(header)}))


def load_model(path: str | Path, overrides: Settings | None = None) -> Model:
    """The model in a model file, or in a run's or stage's folder: on the CPU, in eval mode.

    In a DEC model, `overrides` of INPUT change its category models.
    """
    path = model_path(path)
    cfg = read_model_config(path, overrides)
    for part in cfg.MODEL.PARTS[:-1]:
        part.update(
            {key: value for key, value in (overrides or {}).items() if is_under(key, "INPUT")}
        )
    with torch.random.fork_rng(devices=[]):  # its first weights must not disturb the caller's draws
        model = build_model(cfg)
    load_exactly(model, load_file(path), str(path))
    return model.eval()


def load_segmenter(path: str | Path, overrides: Settings | None = None) -> Model:
    """Like `load_model`, for a model that must turn images into masks."""
    model = load_model(path, overrides)
    if model.not_a_predictor:
        raise DecError(f"{path} is {model.not_a_predictor}. Give the run's model instead.")
    return model


def read_model_config(path: str | Path, overrides: Settings | None = None) -> CfgNode:
    path = model_path(path)
    settings = _read_settings(path)
    if unknown := unknown_keys(settings, str(path)):
        raise DecError(
            f"{path} has the setting {unknown[0]}, which this release lacks. Upgrade dec."
        )
    return config_from(settings | (overrides or {}), str(path))


def have_equal_weights(first: str | Path, second: str | Path) -> bool:
    for path in (first, second):
        _read_settings(model_path(path))  # it names a damaged file
    ours, theirs = (load_file(model_path(path)) for path in (first, second))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[x], theirs[x]) for x in ours)


def model_path(path: str | Path) -> Path:
    path = Path(path).expanduser()
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise DecError(f"There is no model file {file}.")
    return file


def _read_settings(path: Path) -> Any:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if "dec" not in metadata:
            raise DecError(
                f"{path} holds weights but no dec model. Pretrained encoders go in "
                "MODEL.BACKBONE.WEIGHTS."
            )
        header = json.loads(metadata["dec"])
        check_format_version(header["format_version"], FORMAT_VERSION, path)
        return dict(header["settings"])
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise DecError(f"{path} is damaged, or is not a dec model file ({error}).") from None
