"""A run's or a stage's own config.yaml means the folder that it lies in, wherever that has gone."""

import os
from collections.abc import Callable
from pathlib import Path

from dec.utils.files import read_json
from dec.utils.hashing import digest

_RECORDS = ("stage.json", "run.json", "results.json")


def place_of(folder: str | Path) -> str:
    """What a record holds of its config's OUTPUT_DIR. It tells a move from an edit."""
    return digest(os.path.abspath(folder))


def record_beside(config: Path) -> Path | None:
    """The record of the run or stage whose own config this is."""
    records = (config.with_name(name) for name in _RECORDS if config.name == "config.yaml")
    return next((path for path in records if path.is_file()), None)


def is_format_1(config: Path) -> bool:
    """Whether release 0.2 wrote this config, with the keys that nothing reads left in it."""
    record = record_beside(config)
    content = read_json(record) if record else None
    return isinstance(content, dict) and "format_version" in content and "place" not in content


def relocation(config: Path, output: str) -> Callable[[str], str] | None:
    """The new place of each path, if the config was moved or copied with its OUTPUT_DIR."""
    if not (record := record_beside(config)) or not isinstance(content := read_json(record), dict):
        return None
    old, new = Path(output).absolute(), Path(os.path.abspath(config.parent))
    is_edited = content.get("place", place_of(old)) != place_of(old)
    if "format_version" not in content or is_edited or old.resolve() == new.resolve():
        return None
    # A stage reads the stages beside it.
    moves = [(old, new), (old.parent, new.parent)][: 1 + (record.name == "stage.json")]

    def moved(path: str) -> str:
        for before, after in moves:
            if Path(path).absolute().is_relative_to(before):
                found = after / Path(path).absolute().relative_to(before)
                return str(found) if found.exists() else path
        return path

    return moved
