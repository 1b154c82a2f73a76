"""From what users type to a setting's value."""

import ast
import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from dec.utils.yaml_files import parse_yaml


def convert(value: Any, default: Any) -> Any:
    value = plain(value)
    if isinstance(value, str) and not isinstance(default, str):
        value = _parse(value)
    if isinstance(default, list):
        return plain(value if isinstance(value, list | tuple) else [] if value is None else [value])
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
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        try:
            return parse_yaml(text)
        except (yaml.YAMLError, ValueError):
            return text


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Path):
        return str(value)
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def leaves(
    tree: Mapping[Any, Any], known: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each dotted key and its plain value. A mapping that is one setting stays whole."""
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, dict) and value and key not in known:
            yield from leaves(value, known, f"{key}.")
        else:
            yield key, plain(value)
