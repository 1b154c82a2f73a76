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

_ROLE_NEEDS = {
    "DEC.PRETRAINING": "its stage needs DEC.WARM_START, and SharedDEC has none",
    "DEC.ENSEMBLE": "its stage needs a division into separate models, without DEC.FUSER",
    "DEC.SOURCE_MODELS": "with DEC.WARM_START these have the top-level MODEL and INPUT",
}


def refuse_unread(cfg: CfgNode, read_by: Callable[[CfgNode], Collection[str]]) -> None:
    """Fail if the user's own file or command line has a key that is not `read_by` it."""
    statement, read = statement_of(cfg), read_by(cfg)
    own, in_file = statement.own, statement.in_file
    if "DEC.DIVISION" in own and "DEC.CATEGORIES" not in own and cfg.DEC.CATEGORIES:
        raise DecError("DEC.DIVISION needs `DEC.CATEGORIES {}`, in place of a base's categories.")
    unread = [key for key in own if key not in read and _asks_for_something(key, statement)]
    if unread and in_file not in ({}, statement.settings):
        with suppress(DecError):  # the command line may have switched a part of the file off
            excused = {
                x
                for x in read_by(config_from(in_file))
                if in_file.get(x) == statement.settings.get(x)
            }
            unread = [key for key in unread if key not in excused]
    if unread:
        lines = [f"{own[key]}: {key} has no effect here.{_needs(key)}" for key in unread]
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
        return " It is a setting of Detectron2's that DEC does not use."
    needs = (setting.recipe if setting.read is NEVER else setting.read).needs
    in_role = f" Also, {_ROLE_NEEDS[role]}." if role in _ROLE_NEEDS else ""
    return (f" It needs {needs}." if needs else "") + in_role
