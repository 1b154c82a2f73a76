"""A stage's identity: all that its result depends on, and nothing else."""

from collections.abc import Callable
from typing import Any

from detectron2.config import CfgNode

from dec.config_files import is_under, settings_of
from dec.data.pool import Pool, source_pool, target_pool
from dec.modeling.model_file import model_path
from dec.modeling.weights import fetch_weights, is_remote
from dec.pipeline.stages import stage_kind
from dec.utils.hashing import digest, file_digest

Identity = dict[str, Any]  # its digest is the stage's key

# How and where a stage runs, and how its result is shown.
INCIDENTAL = (
    "OUTPUT_DIR",
    "PROJECTS",
    "DATALOADER",
    "CUDNN_BENCHMARK",
    "MODEL.DEVICE",
    "SOLVER.CHECKPOINT_PERIOD",
    "SOLVER.CHECKPOINT_ACTIVATIONS",
    "SOLVER.COMPILE",
    "TEST",
    "DATASETS.TEST",
    "CLASSES.COLORS",
)
_FINGERPRINTED = ("DATASETS.TRAIN", "DATASETS.TARGET", "DATASETS.FRAME_STRIDE")


class Data:
    """Training data, read and checked once however many stages use it."""

    def __init__(self) -> None:
        self._pools: dict[str, Pool] = {}

    def sources(self, cfg: CfgNode) -> Pool:
        return self._pool(cfg, source_pool, "DATASETS.TRAIN", "DATASETS.TRAIN_WEIGHTS", "CLASSES")

    def target(self, cfg: CfgNode) -> Pool:
        return self._pool(cfg, target_pool, "DATASETS.TARGET")

    def fingerprint(self, cfg: CfgNode, role: str) -> str:
        """`role` is "source" or "target"."""
        return (self.sources if role == "source" else self.target)(cfg).fingerprint

    def _pool(self, cfg: CfgNode, read: Callable[..., Pool], *sections: str) -> Pool:
        key = digest([sections, settings_of(cfg, "DATASETS.FRAME_STRIDE", *sections)])
        if key not in self._pools:
            self._pools[key] = read(cfg, warn=True)
        return self._pools[key]


def input_paths(cfg: CfgNode) -> list[str]:
    """The stages and model files that a stage reads."""
    inputs = (value for key, value in cfg.STAGE.items() if _is_input(f"STAGE.{key}") and value)
    return [path for value in inputs for path in _listed(value)]


def identity(cfg: CfgNode, data: Data, key_of: Callable[[str], str]) -> Identity:
    """The stage's settings, with content in place of every path. `key_of` keys an input path."""
    found: Identity = {}
    for name, value in settings_of(cfg).items():
        if is_under(name, *INCIDENTAL, *_FINGERPRINTED):
            continue
        if _is_input(name):
            value = [key_of(path) for path in _listed(value)]
        elif name == "MODEL.WEIGHTS":
            value = file_digest(model_path(value))
        elif name == "MODEL.BACKBONE.WEIGHTS" and not is_remote(value):
            value = file_digest(fetch_weights(value))
        elif name == "DEC.CATEGORIES":
            value = list(value.values())  # their order matters, and their names do not
        found[name] = value
    kind = stage_kind(cfg)
    if kind.reads_sources:
        found["the source data"] = data.fingerprint(cfg, "source")
    if kind.reads_target:
        found["the target data"] = data.fingerprint(cfg, "target")
    return found


def differences(old: Identity, new: Identity) -> str:
    """What changed, in words."""
    changes = []
    for name in dict.fromkeys([*old, *new]):
        before, after = (side.get(name, "the default") for side in (old, new))
        if before != after:
            if _is_input(name):
                changes.append("a stage that it reads")
            else:
                changes.append(f"{name} ({before}, now {after})" if name.isupper() else name)
    return "; ".join(dict.fromkeys(changes))


def _is_input(key: str) -> bool:
    return is_under(key, "STAGE") and key != "STAGE.KIND"


def _listed(paths: str | list[str]) -> list[str]:
    return paths if isinstance(paths, list) else [paths]
