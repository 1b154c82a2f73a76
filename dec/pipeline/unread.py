"""A setting that the user states and that nothing reads is a mistake."""

from collections.abc import Callable, Collection
from contextlib import suppress

from detectron2.config import CfgNode

from dec.config import config_from
from dec.config.conditions import NEVER
from dec.config.declaration import DECLARED, setting_of, split_role
from dec.config.files import COMMAND_LINE
from dec.config.nodes import Statement, defaults, statement_of
from dec.errors import DecError, indented

_DIVISIONS = {"DEC.DIVISION", "DEC.CATEGORIES"}
_ROLE_NEEDS = {
    "DEC.PRETRAINING": "its stage needs DEC.WARM_START, and SharedDEC has none",
    "DEC.ENSEMBLE": "its stage needs a division into separate models, without DEC.FUSER",
    "DEC.SOURCE_MODELS": "with DEC.WARM_START these have the top-level MODEL and INPUT",
}


def refuse_unread(cfg: CfgNode, read_by: Callable[[CfgNode], Collection[str]]) -> None:
    """Fail if the user's own file or command line has a key that is not `read_by` it."""
    statement, read = statement_of(cfg), read_by(cfg)
    unread = [
        key for key in statement.own if key not in read and _asks_for_something(key, statement)
    ]
    if unread and statement.in_file not in ({}, statement.settings):
        # A file is the base of its command line, which may switch a part of it off.
        with suppress(DecError):
            alone = read_by(config_from(statement.in_file))
            unread = [
                key
                for key in unread
                if key not in alone or statement.in_file[key] != statement.settings[key]
            ]
    if (
        cfg.DEC.CATEGORIES
        and cfg.DEC.DIVISION
        and {"DEC.DIVISION"} == statement.own.keys() & _DIVISIONS
    ):
        raise DecError(
            "DEC.DIVISION has no effect beside a base's DEC.CATEGORIES. Set those to {}."
        )
    if unread:
        lines = [f"{statement.own[key]}: {key} has no effect here.{_needs(key)}" for key in unread]
        raise DecError(f"No stage of this run reads these settings. Remove them:{indented(lines)}")


def _asks_for_something(key: str, statement: Statement) -> bool:
    """Not if it only says that a feature is off, or repeats the top level through a YAML anchor."""
    value, (role, own_key) = statement.settings.get(key), split_role(key)
    if not value and not defaults()[key]:
        return False
    return not (
        role and statement.own[key] != COMMAND_LINE and statement.settings.get(own_key) == value
    )


def _needs(key: str) -> str:
    setting, (role, own_key) = setting_of(key), split_role(key)
    if own_key not in DECLARED:
        return " It is Detectron2's, for other tasks."
    needs = (setting.recipe if setting.read is NEVER else setting.read).needs
    in_role = f" Also, {_ROLE_NEEDS[role]}." if role in _ROLE_NEEDS else ""
    return (f" It needs {needs}." if needs else "") + in_role
