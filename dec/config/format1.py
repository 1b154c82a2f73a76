"""Files of format 1 hold only what differs from the defaults of their day: format1.json."""

from functools import cache
from pathlib import Path

from dec.config.declaration import DECLARED, NETWORK_SECTIONS, Settings, is_under, setting_of
from dec.config.nodes import defaults
from dec.utils.files import read_json
from dec.utils.hashing import digest


def earlier_value(key: str, settings: Settings) -> object:
    """A key's value in stored settings of any format. One that came later has its default."""
    return settings.get(key, _released_defaults().get(key, defaults().get(key)))


def migrate_model(settings: Settings) -> Settings:
    """A model file's settings as format 2 holds them."""
    known = (key for key, setting in DECLARED.items() if setting.stored)
    whole = {key: earlier_value(key, settings) for key in known}
    whole["MODEL.PARTS"] = [migrate_model(part) for part in settings.get("MODEL.PARTS", [])]
    return whole | {key: value for key, value in settings.items() if key not in defaults()}


def format_1_key(stated: Settings, identity: Settings) -> str:
    """The key that a stage had in format 1, which also held how it predicts and what it ignores."""
    trains, adapts = identity["STAGE.KIND"] == "train", bool(identity.get("ADAPTATION.METHODS"))
    held = {key: value for key, value in identity.items() if not setting_of(key).predicts}
    for key, value in stated.items() if trains else ():
        setting, of_target = setting_of(key), is_under(key, "ADAPTATION", "INPUT.TARGET")
        if is_under(key, *NETWORK_SECTIONS, "ADAPTATION") and (adapts or not of_target):
            held = ({key: value} if setting.keyed or setting.predicts else {}) | held
    return digest({key: value for key, value in held.items() if value != earlier_value(key, {})})


@cache
def _released_defaults() -> Settings:
    return read_json(Path(__file__).with_suffix(".json"))
