"""Settings: their declarations, and configs from files and from the command line."""

from dec.config import keys, network_keys
from dec.config.conditions import Condition, uses
from dec.config.declaration import Settings, declare, declare_role, is_under
from dec.config.files import SHIPPED_CONFIGS, dump_settings, load_config
from dec.config.nodes import add_dec_config, config_from, read_by_stage, settings_of

__all__ = [
    "SHIPPED_CONFIGS",
    "Condition",
    "Settings",
    "add_dec_config",
    "config_from",
    "declare",
    "declare_role",
    "dump_settings",
    "is_under",
    "keys",
    "load_config",
    "network_keys",
    "read_by_stage",
    "settings_of",
    "uses",
]
