"""Between the flat settings that a user states and Detectron2's `CfgNode`."""

import copy
import pickle
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from detectron2.config import CfgNode, get_cfg
from detectron2.projects.deeplab import add_deeplab_config

from dec.config.conditions import ADAPTS, HAS_OWN_PART
from dec.config.declaration import DECLARED, ROLES, Setting, Settings, is_under, setting_of
from dec.config.plugins import load_projects, loaded_modules
from dec.config.values import convert, leaves
from dec.errors import DecError, suggest

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_BUILT_IN_KINDS = ("train", "masks", "labels", "table", "assemble")


@dataclass
class Statement:
    """What was set in a config, whether or not it differs from a default."""

    settings: Settings = field(default_factory=dict)
    own: dict[str, str] = field(default_factory=dict)  # where, for keys that no base supplied
    in_file: Settings = field(default_factory=dict)  # the settings before the command line's


def add_dec_config(cfg: CfgNode) -> None:
    """Add our keys to a Detectron2 config, and replace the defaults that do not suit it."""
    add_deeplab_config(cfg)
    for key, setting in DECLARED.items():
        _set(cfg, key, copy.deepcopy(setting.default))
    for module in loaded_modules.values():  # Detectron2's own way to add keys
        known = dict(leaves(cfg, DECLARED))
        getattr(module, "add_config", lambda _: None)(cfg)
        DECLARED.update({k: _inferred(k, x) for k, x in leaves(cfg, known) if k not in known})
    for role, sections in ROLES.items():
        for section in sections:
            _set(cfg, f"{role}.{section}", cfg[section].clone())


def config_from(settings: Mapping[str, Any], origin: str = "the config") -> CfgNode:
    """The default config with these settings. A run refuses any that it does not read."""
    load_projects(checked("PROJECTS", settings.get("PROJECTS"), origin), origin)
    stated = {key: checked(key, value, origin) for key, value in settings.items()}
    if stated.get("MODEL.DEVICE") == "auto":  # the default, under a name that PyTorch knows
        del stated["MODEL.DEVICE"]
    cfg = pickle.loads(_default_config()[0])  # ten times quicker than `clone`
    for key, value in stated.items():
        _set(cfg, key, copy.deepcopy(value))
    vars(cfg)["statement"] = Statement(stated, dict.fromkeys(stated, origin))
    return cfg


def statement_of(cfg: CfgNode) -> Statement:
    """With the changes that Python code has made to the config since it was built."""
    made, known = vars(cfg).get("statement", Statement()), defaults()
    now = dict(leaves(cfg, known))
    before = ChainMap(made.settings, known)
    edits = {key: x for key, x in now.items() if key not in before or x != before[key]}
    # In a config that Detectron2 has merged, a base's keys cannot be told from the user's.
    own = dict.fromkeys(edits if "statement" in vars(cfg) else (), "the config")
    return Statement(made.settings | edits, made.own | own, made.in_file)


def changed(cfg: CfgNode, settings: Settings) -> CfgNode:
    """A copy with settings that we have chosen, and that need not be read."""
    statement = statement_of(cfg)
    new = config_from(statement.settings | settings)
    vars(new)["statement"].own, vars(new)["statement"].in_file = statement.own, statement.in_file
    return new


def settings_of(cfg: CfgNode, *sections: str) -> Settings:
    """What was set, as plain data; only in `sections`, if any are named."""
    stated = statement_of(cfg).settings
    return {key: x for key, x in stated.items() if not sections or is_under(key, *sections)}


def read_by_stage(stated: Settings) -> Settings:
    """All that a stage with these settings reads, the defaults among them."""
    values = ChainMap(stated, defaults())
    is_custom = values["STAGE.KIND"] not in _BUILT_IN_KINDS  # it reads what its recipe hands it
    return {
        key: values[key]
        for key, setting in DECLARED.items()
        if setting.read.holds(values)
        or (key in stated and (setting.path == "stage" or (is_custom and not setting.shared)))
    }


def prediction_settings(cfg: CfgNode) -> Settings:
    """What the config says of how its model predicts."""
    return {key: x for key, x in settings_of(cfg).items() if setting_of(key).predicts}


def defaults() -> Settings:
    return _default_config()[1]


def checked(key: str, value: Any, origin: str) -> Any:
    """The value as the key's type, if the key exists and the value is within its limits."""
    if key not in defaults():
        known = (name for name in defaults() if setting_of(name).help)
        raise DecError(f"{origin}: there is no setting {key}.{suggest(key, known)}")
    default, limit = defaults()[key], setting_of(key).limit
    converted = value if default is None else convert(value, default)
    if converted is None and default is not None:
        kind = _KINDS.get(type(default), "a list" if isinstance(default, list) else "a mapping")
        raise DecError(f"{origin}: {key} must be {kind}, not {value!r}.")
    if limit and converted != default and not limit[1](converted):
        raise DecError(f"{origin}: {key} must be {limit[0]}, not {converted!r}.")
    return converted


def _set(cfg: CfgNode, key: str, value: Any) -> None:
    *sections, leaf = key.split(".")
    for section in sections:
        cfg = cfg.setdefault(section, CfgNode())
    cfg[leaf] = CfgNode(value, new_allowed=True) if type(value) is dict else value


def _inferred(key: str, default: Any) -> Setting:
    """The facts of a key that an `add_config` function adds, by the section that it lies in."""
    if is_under(key, "STAGE"):
        return Setting(default, key, path="stage")
    read = ADAPTS & HAS_OWN_PART if is_under(key, "ADAPTATION") else HAS_OWN_PART
    return Setting(default, key, read=read, stored=True)


def _default_config() -> tuple[bytes, Settings]:
    return _pickled_defaults(len(DECLARED), *loaded_modules)


@cache
def _pickled_defaults(*_: object) -> tuple[bytes, Settings]:
    cfg = get_cfg()
    add_dec_config(cfg)
    return pickle.dumps(cfg), dict(leaves(cfg, {}))
