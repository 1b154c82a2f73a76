"""Files of format 1 hold only what differs from the defaults of their day: format1.json."""

from functools import cache
from pathlib import Path

from dec.config.declaration import DECLARED, Settings
from dec.config.nodes import defaults
from dec.utils.files import read_json


def earlier_value(key: str, settings: Settings) -> object:
    """A key's value in stored settings of any format. One that came later has its default."""
    return settings.get(key, _released_defaults().get(key, defaults().get(key)))


def migrate_model(settings: Settings) -> Settings:
    """A model file's settings as format 2 holds them."""
    known = (key for key, setting in DECLARED.items() if setting.stored)
    whole = {key: earlier_value(key, settings) for key in known}
    whole["MODEL.PARTS"] = [migrate_model(part) for part in settings.get("MODEL.PARTS", [])]
    return whole | {key: value for key, value in settings.items() if key not in defaults()}


@cache
def _released_defaults() -> Settings:
    return read_json(Path(__file__).with_suffix(".json"))
