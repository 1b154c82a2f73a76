"""The model file: weights, settings and classes in one safetensors file. It holds no code."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from dec.classes import Classes
from dec.config import Settings, config_from, is_under, settings_of
from dec.config.conditions import NEVER
from dec.config.declaration import DECLARED, setting_of, split_role
from dec.config.format1 import migrate_model
from dec.config.nodes import checked, defaults, read_by_stage
from dec.config.plugins import load_projects
from dec.errors import DecError
from dec.modeling.base import Model, build_model
from dec.modeling.weights import load_exactly
from dec.utils.files import atomic, check_format_version

FORMAT_VERSION = 2
MODEL_FILE = "model.safetensors"


def model_settings(cfg: CfgNode) -> Settings:
    """All that `build_model` needs to build a config's model again, whatever the defaults."""
    stated, classes = settings_of(cfg), Classes.from_config(cfg)
    recorded = {key: x for key, x in stated.items() if x and setting_of(key).read is NEVER}
    read = read_by_stage(stated | {"STAGE.KIND": "train", "ADAPTATION.METHODS": [], "HOOKS": []})
    return {key: x for key, x in (read | recorded).items() if setting_of(key).stored} | {
        "CLASSES.NAMES": list(classes.names),
        "CLASSES.COLORS": [list(color) for color in classes.colors],
    }


def save_model(model: Model, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "settings": model_settings(model.cfg)}
    tensors = {name: tensor.contiguous().cpu() for name, tensor in model.state_dict().items()}
    with atomic(path) as temporary:
        temporary.write_bytes(save(tensors, {"dec": json.dumps(header)}))


def load_model(path: str | Path, overrides: Settings | None = None) -> Model:
    """The model in a model file, or in a run's or stage's folder: on the CPU, in eval mode.

    In a DEC model, `overrides` of INPUT change its category models, and those of
    DEC.ENSEMBLE.INPUT its fuser.
    """
    path = model_path(path)
    cfg = read_model_config(path, overrides)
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


def load_for_prediction(path: str | Path, settings: Settings) -> Model:
    """Like `load_segmenter`, with a user's settings of how it predicts."""
    for key in settings:
        if not setting_of(key).predicts or split_role(key)[0] not in ("", "DEC.ENSEMBLE"):
            known = ", ".join(key for key, setting in DECLARED.items() if setting.predicts)
            raise DecError(f"{key} cannot be changed on a trained model. These can: {known}.")
    if settings.get("INPUT.TEST.TILE"):  # it replaces the stored windows
        settings = {"INPUT.TEST.WINDOW": (), "INPUT.TEST.STRIDE": ()} | settings
    model = load_segmenter(path, settings)
    if settings.get("INPUT.TEST.STRIDE") and not all(
        x.inference.window for x in getattr(model, "category_models", [model])
    ):
        raise DecError("INPUT.TEST.STRIDE has no effect without INPUT.TEST.WINDOW.")
    return model


def read_model_config(path: str | Path, overrides: Settings | None = None) -> CfgNode:
    path = model_path(path)
    settings, changes = _read_settings(path), defaultdict[str, Settings](dict)
    if unknown := [key for key in settings if key not in defaults()]:
        raise DecError(
            f"{path} has the unknown setting {unknown[0]}. Upgrade dec, or name the file that "
            "declares it with --plugin."
        )
    for key, value in (overrides or {}).items():
        role, own_key = split_role(key)
        changes[role][own_key] = value
    if parts := settings.get("MODEL.PARTS"):
        own = {key: value for key, value in changes[""].items() if is_under(key, "INPUT")}
        fuser = parts[-1] | changes["DEC.ENSEMBLE"]
        settings["MODEL.PARTS"] = [*(part | own for part in parts[:-1]), fuser]
    return config_from(settings | changes[""], str(path))


def same_settings(path: str | Path, settings: Settings) -> bool:
    """Whether the model in a file is the same with these settings."""
    first, second = (model_settings(read_model_config(path, x)) for x in (None, settings))
    return first == second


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
        settings = dict(header["settings"])
        load_projects(checked("PROJECTS", settings.get("PROJECTS"), str(path)), str(path))
        return migrate_model(settings) if header["format_version"] == 1 else settings
    except (SafetensorError, AttributeError, ValueError, KeyError, TypeError) as error:
        raise DecError(f"{path} is damaged, or is not a dec model file ({error}).") from None
