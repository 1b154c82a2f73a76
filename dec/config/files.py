"""Reading and writing configs. Unlike `merge_from_file`, reading one never runs code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode

from dec.config.declaration import Settings, with_paths
from dec.config.nodes import Statement, checked, config_from, defaults
from dec.config.plugins import load_projects
from dec.config.relocation import is_format_1, relocation
from dec.config.values import leaves
from dec.errors import DecError, suggest
from dec.utils.yaml_files import read_yaml

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the configs inside the package, and a checkout beside it.
SHIPPED_CONFIGS = next(p for p in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if p.is_dir())
COMMAND_LINE = "the command line"
_MAX_FILES = 200  # that one config may read, as its bases and theirs


def load_config(
    file: str | Path | None = None,
    overrides: Sequence[str] | Settings = (),
    origin: str = COMMAND_LINE,
) -> CfgNode:
    """Read a config, by its path or its name among the shipped ones, then apply the overrides.

    These are a mapping by dotted key, or KEY VALUE pairs in a list. Errors name their `origin`.
    """
    pairs = overrides if isinstance(overrides, dict) else _pairs(overrides)
    # The file may use a project that only the overrides name, and they may use the file's.
    _load_projects(pairs, origin)
    path, in_file, own = locate(file, Path()) if file else Path(), Settings(), Settings()
    if file:
        in_file, own = _read_with_bases(path, (), [])
        if is_format_1(path):
            own = {}
    given = {key: checked(key, value, origin) for key, value in pairs.items()}
    cfg = config_from(in_file | given)
    statement: Statement = vars(cfg)["statement"]
    statement.own = dict.fromkeys(own, str(path)) | dict.fromkeys(given, origin)
    statement.in_file = in_file
    return cfg


def parse_overrides(words: Sequence[str]) -> Settings:
    return {key: checked(key, text, COMMAND_LINE) for key, text in _pairs(words).items()}


def dump_settings(settings: Settings) -> str:
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        *sections, leaf = key.split(".")
        node = tree
        for section in sections:
            node = node.setdefault(section, {})
        node[leaf] = value
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)


def locate(name: str | Path, folder: Path) -> Path:
    """The file of this name in `folder`, or else among the shipped configs."""
    spelt = Path(str(name).replace("\\", "/")).expanduser()
    for path in (folder / spelt, SHIPPED_CONFIGS / spelt):
        if path.is_file():
            return path
    shipped = (path.relative_to(SHIPPED_CONFIGS) for path in SHIPPED_CONFIGS.rglob("*.yaml"))
    hint = suggest(str(name), (path.as_posix() for path in shipped))
    raise DecError(f"There is no config file {folder / spelt}.{hint}")


def _pairs(words: Sequence[str]) -> Settings:
    if len(words) % 2:
        raise DecError(f"Settings come in pairs, KEY VALUE, after all flags: {' '.join(words)}")
    return dict(zip(words[::2], words[1::2], strict=True))


def _load_projects(settings: Settings, origin: str) -> None:
    load_projects(checked("PROJECTS", settings.get("PROJECTS"), origin), origin)


def _read_with_bases(
    path: Path, children: tuple[Path, ...], read: list[Path]
) -> tuple[Settings, Settings]:
    """All of a file's settings, and those that it states itself."""
    if path.resolve() in children:
        raise DecError(f"{path} is its own _BASE_. Name a shipped base by its full path.")
    read.append(path)
    if len(read) > _MAX_FILES:
        raise DecError(f"{read[0]} has more than {_MAX_FILES} bases, counting those of its bases.")
    tree = read_yaml(path)
    _load_projects(tree, str(path))
    bases, inherited, own = tree.pop("_BASE_", []), Settings(), Settings()
    for base in bases if isinstance(bases, list) else [bases]:
        inherited |= _read_with_bases(locate(base, path.parent), (*children, path.resolve()), read)[
            0
        ]
    for key, value in leaves(tree, defaults()):
        is_empty_section = not value and any(known.startswith(f"{key}.") for known in defaults())
        if not is_empty_section:
            own[key] = checked(key, value, str(path))
    if len(own) > len(defaults()) / 2:  # `cfg.dump()` writes every key, set or not
        own = {key: value for key, value in own.items() if value != defaults()[key]}
    if "OUTPUT_DIR" in own and (moved := relocation(path, own["OUTPUT_DIR"])):
        own = with_paths(own, lambda path, _: moved(path))
    return inherited | own, own
