"""A setting's facts, each stated once. Configs, stages' keys and model files follow from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from dec.config.conditions import NEVER, TRAINS, Condition
from dec.config.limits import Limit

Settings = dict[str, Any]  # values by dotted key, such as {"SOLVER.MAX_ITER": 1000}
NETWORK_SECTIONS = ("MODEL", "INPUT", "SOLVER")


@dataclass(frozen=True)
class Setting:
    default: Any
    help: str
    limit: Limit | None = None
    read: Condition = TRAINS  # by a stage
    recipe: Condition = NEVER  # by the recipe, which lays the stages out
    shared: bool = False  # every stage takes it from the top level, unless its role has its own
    keyed: bool = True  # it changes a stage's result, so it enters the stage's key
    stored: bool = False  # the model file holds it
    predicts: bool = False  # it can be changed on a trained model
    path: Literal["", "dataset", "weights", "model", "stage", "folder"] = ""


DECLARED: dict[str, Setting] = {}
ROLES: dict[str, tuple[str, ...]] = {}  # the sections that each role has a copy of


def declare(section: str = "", **shared_facts: Any) -> Callable[..., None]:
    """A function that declares a section's settings, with these facts unless it is given others."""

    def add(name: str, default: Any, help: str, limit: Limit | None = None, **facts: Any) -> None:
        key = f"{section}.{name}" if section else name
        DECLARED[key] = Setting(default, help, limit, **shared_facts | facts)

    return add


def declare_role(section: str, sections: tuple[str, ...] = NETWORK_SECTIONS) -> None:
    """Give a recipe one more network. Its sections do not inherit from the top level."""
    ROLES[section] = sections


def split_role(key: str) -> tuple[str, str]:
    """The role that a key lies in, if any, and the key as that role's stages know it."""
    role = next((role for role in ROLES if key.startswith(f"{role}.")), "")
    return role, key.removeprefix(f"{role}.")


def setting_of(key: str) -> Setting:
    """For a key that Detectron2 has and we do not declare, one that nothing reads."""
    return DECLARED.get(key) or DECLARED.get(split_role(key)[1]) or _UNREAD


def is_under(key: str, *sections: str) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def with_paths(settings: Settings, change: Callable[[str, str], str]) -> Settings:
    """With `change(path, kind)` in place of each path."""

    def changed(value: Any, kind: str) -> Any:
        if not (kind and value):
            return value
        return [change(x, kind) for x in value] if isinstance(value, list) else change(value, kind)

    return {key: changed(value, setting_of(key).path) for key, value in settings.items()}


_UNREAD = Setting(None, "", read=NEVER)
