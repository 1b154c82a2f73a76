"""A stage's identity: all that its result depends on, and nothing else."""

from collections.abc import Callable
from typing import Any

from detectron2.config import CfgNode

from dec.config import read_by_stage, settings_of
from dec.config.conditions import own_modules
from dec.config.declaration import setting_of, with_paths
from dec.config.format1 import earlier_value
from dec.config.plugins import code_digests
from dec.modeling.model_file import model_path
from dec.modeling.weights import fetch_weights, is_remote
from dec.pipeline.pools import PoolCache
from dec.pipeline.stages import stage_kind
from dec.utils.hashing import file_digest

Identity = dict[str, Any]  # its digest is the key of a new stage


def input_paths(cfg: CfgNode) -> list[str]:
    """The stages and model files that a stage reads."""
    values = (x for key, x in settings_of(cfg).items() if x and setting_of(key).path == "stage")
    return [path for x in values for path in (x if isinstance(x, list) else [x])]


def identity(cfg: CfgNode, data: PoolCache, key_of: Callable[[str], str]) -> Identity:
    """The stage's settings, with content in place of every path. `key_of` keys an input path."""

    def content(path: str, kind: str) -> str:
        if kind == "weights":
            return path if is_remote(path) else file_digest(fetch_weights(path))
        return key_of(path) if kind == "stage" else file_digest(model_path(path))

    kind, stated = stage_kind(cfg), settings_of(cfg)
    found = with_paths(
        {k: x for k, x in read_by_stage(stated).items() if setting_of(k).keyed}, content
    )
    for key, value in found.items():
        if isinstance(value, dict):  # the order of categories matters, and their names do not
            found[key] = list(value.values()) or {}
        elif value and setting_of(key).path == "stage" and not isinstance(value, list):
            found[key] = [value]
    if kind.predicts:
        found |= {key: value for key, value in stated.items() if setting_of(key).predicts}
    if code := sorted(code_digests[x] for x in own_modules(found) if x in code_digests):
        found["the code of your own parts"] = code
    for role, is_read in [("source", kind.reads_sources), ("target", kind.reads_target)]:
        if is_read:
            found[f"the {role} data"] = data.fingerprint(cfg, role)
    return found


def differences(old: Identity, new: Identity) -> str:
    """What changed since a stored identity of any format, in words; empty if nothing did."""
    inputs = (key for key in old if setting_of(key).path == "stage")
    changes = []
    for key in dict.fromkeys([*new, *inputs]):
        before, after = earlier_value(key, old), earlier_value(key, new)
        if before == after:
            continue
        if setting_of(key).path == "stage":
            changes.append("a stage that it reads")
        else:
            changes.append(f"{key} ({before}, now {after})" if key.isupper() else key)
    return "; ".join(dict.fromkeys(changes))
