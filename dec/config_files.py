"""Reading and writing configs. Unlike `merge_from_file`, reading one never runs code."""

import ast
import copy
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode, get_cfg

from dec.config import DETECTRON2_KEYS, add_dec_config
from dec.config_limits import check_limits
from dec.errors import DecError, suggest
from dec.plugins import load_projects, loaded_projects
from dec.relocation import relocation
from dec.utils.yaml_files import parse_yaml, read_yaml

Settings = dict[str, Any]  # values by dotted key, such as {"SOLVER.MAX_ITER": 1000}

_PACKAGE = Path(__file__).parent
# A wheel holds the configs inside the package, and a checkout beside it.
SHIPPED_CONFIGS = next(p for p in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if p.is_dir())
_ROLE_PREFIX = re.compile(r"^\w+\.\w+\.(?=(MODEL|INPUT|SOLVER)\.)")
_REPLACED_KEYS = {
    "SOLVER.POLY_LR_CONSTANT_ENDING",
    "MODEL.SEM_SEG_HEAD.IGNORE_VALUE",  # by dataset.yaml
    "MODEL.SEM_SEG_HEAD.NUM_CLASSES",  # by CLASSES.NAMES
    "MODEL.SEM_SEG_HEAD.LOSS_WEIGHT",
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def load_config(file: str | Path | None = None, overrides: Sequence[str] = ()) -> CfgNode:
    """Read a config, by its path or its name among the shipped ones, then apply KEY VALUE pairs."""
    # The file may use a project that only the overrides name, and they may use the file's.
    _load_projects(dict(zip(overrides[::2], overrides[1::2], strict=False)), "the command line")
    settings = _read_with_bases(locate(file, Path()), ()) if file else {}
    return config_from(settings | parse_overrides(overrides))


def parse_overrides(words: Sequence[str]) -> Settings:
    if len(words) % 2:
        raise DecError(f"Settings come in pairs, KEY VALUE, after all flags: {' '.join(words)}")
    settings = {}
    for key, text in zip(words[::2], words[1::2], strict=True):
        settings[key] = _checked(key, text, "the command line")
    return settings


def config_from(settings: Mapping[str, Any], origin: str = "the config") -> CfgNode:
    """The default config with these settings changed."""
    _load_projects(settings, origin)
    cfg = _default_config()
    for key, value in settings.items():
        value = _checked(key, value, origin)
        *sections, leaf = key.split(".")
        node = cfg
        for section in sections:
            node = node[section]
        node[leaf] = CfgNode(value, new_allowed=True) if isinstance(value, dict) else value
    return cfg


def unknown_keys(settings: Mapping[str, Any], origin: str) -> list[str]:
    _load_projects(settings, origin)
    return [key for key in settings if key not in _defaults()]


def settings_of(cfg: CfgNode, *sections: str) -> Settings:
    """What differs from the defaults, as plain data; only in `sections`, if any are named."""
    defaults = _defaults()
    return {
        key: value
        for key, value in _leaves(cfg, defaults)
        if value != defaults.get(key) and (not sections or is_under(key, *sections))
    }


def is_under(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def dump_config(cfg: CfgNode) -> str:
    """YAML of what differs from the defaults."""
    tree: dict[str, Any] = {}
    for key, value in settings_of(cfg).items():
        *sections, leaf = key.split(".")
        node = tree
        for section in sections:
            node = node.setdefault(section, {})
        node[leaf] = value
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _load_projects(settings: Mapping[str, Any], origin: str) -> None:
    load_projects(_checked("PROJECTS", settings.get("PROJECTS"), origin), origin)


def _default_config() -> CfgNode:
    # Ten times quicker than `clone`, which counts with many stages.
    return pickle.loads(_defaults_with(*loaded_projects)[0])


def _defaults() -> Settings:
    return _defaults_with(*loaded_projects)[1]


@cache
def _defaults_with(*projects: str) -> tuple[bytes, Settings]:
    """The default config with these projects' keys: pickled, and as settings."""
    cfg = get_cfg()
    add_dec_config(cfg)
    for name in projects:
        loaded_projects[name].add_config(cfg)
    return pickle.dumps(cfg), dict(_leaves(cfg, {}))


@cache
def _unread_keys() -> frozenset[str]:
    theirs = {key for key, _ in _leaves(get_cfg(), {}) if not is_under(key, "MODEL")}
    return frozenset(theirs - DETECTRON2_KEYS | _REPLACED_KEYS)


def _leaves(
    tree: Mapping[Any, Any], known: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each dotted key and its plain value. A mapping that is one setting stays whole."""
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, dict) and value and key not in known:
            yield from _leaves(value, known, f"{key}.")
        else:
            yield key, _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def locate(name: str | Path, folder: Path) -> Path:
    """The file of this name in `folder`, or else among the shipped configs."""
    spelt = Path(str(name).replace("\\", "/")).expanduser()
    for path in (folder / spelt, SHIPPED_CONFIGS / spelt):
        if path.is_file():
            return path
    shipped = (path.relative_to(SHIPPED_CONFIGS) for path in SHIPPED_CONFIGS.rglob("*.yaml"))
    hint = suggest(str(name), (path.as_posix() for path in shipped))
    raise DecError(f"There is no config file {folder / spelt}.{hint}")


def _read_with_bases(path: Path, children: tuple[Path, ...]) -> Settings:
    if path.resolve() in children:
        raise DecError(f"{path} is its own _BASE_. Name a shipped base by its full path.")
    tree = read_yaml(path)
    _load_projects(tree, str(path))
    bases = tree.pop("_BASE_", [])
    settings: Settings = {}
    for base in bases if isinstance(bases, list) else [bases]:
        settings |= _read_with_bases(locate(base, path.parent), (*children, path.resolve()))
    for key, value in _leaves(tree, _defaults()):
        is_empty_section = not value and any(known.startswith(f"{key}.") for known in _defaults())
        if not is_empty_section:
            settings[key] = _checked(key, value, str(path))
    if "OUTPUT_DIR" in settings and (moved := relocation(path, settings["OUTPUT_DIR"])):
        for key, value in settings.items():
            if (
                is_under(
                    key, "OUTPUT_DIR", "DATASETS.TRAIN", "DATASETS.TARGET", "DATASETS.TEST", "STAGE"
                )
                and key != "STAGE.KIND"
            ):
                settings[key] = list(map(moved, value)) if isinstance(value, list) else moved(value)
    return settings


def _checked(key: str, value: Any, origin: str) -> Any:
    """The value as the key's type, if the key exists and the value is within its limits."""
    if key not in _defaults():
        known = (name for name in _defaults() if name not in _unread_keys())
        raise DecError(f"{origin}: there is no setting {key}.{suggest(key, known)}")
    default, own_key = _defaults()[key], _ROLE_PREFIX.sub("", key)
    converted = _convert(value, default)
    if converted is None:
        kind = _KINDS.get(type(default), "a list" if isinstance(default, list) else "a mapping")
        raise DecError(f"{origin}: {key} must be {kind}, not {value!r}.")
    if converted != default:
        if own_key in _unread_keys():
            raise DecError(f"{origin}: Detectron2's {key} has no effect here. See dec/config.py.")
        check_limits(own_key, converted, f"{origin}: {key}")
    return converted


def _convert(value: Any, default: Any) -> Any:
    if isinstance(value, str) and not isinstance(default, str):
        value = _parse(value)
    if isinstance(default, list):
        return _plain(
            value if isinstance(value, list | tuple) else [] if value is None else [value]
        )
    if value is None and isinstance(default, str | dict):
        return type(default)()
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if type(default) is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return copy.deepcopy(value) if type(value) is type(default) else None


def _parse(text: str) -> Any:
    """Python's spelling, as Detectron2 takes it, or YAML's. YAML alone reads 1e-3 as text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        try:
            return parse_yaml(text)
        except (yaml.YAMLError, ValueError):
            return text
