"""Files that are whole or absent, and the YAML and JSON in them."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from dec.errors import DecError


@contextmanager
def atomic(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has written it.

    `sync` also makes the result survive a power cut, at a cost of milliseconds per file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        if sync:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path)  # a failed write names no file, or the temporary one
        raise
    finally:
        temporary.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Delete what a killed `atomic` left behind. The caller must own the folder."""
    for path in folder.glob(".*.partial"):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DecError(f"{path} is damaged: {error}.") from None


class _StrictLoader(yaml.SafeLoader):
    """PyYAML would silently keep the last of two equal keys, and read the label value 010 as 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        return int(node.value) if node.value.isdecimal() else super().construct_yaml_int(node)


_StrictLoader.add_constructor("tag:yaml.org,2002:int", _StrictLoader.construct_yaml_int)
# A folder may be named after its day.
_StrictLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _StrictLoader)


def read_yaml(path: Path) -> dict[Any, Any]:
    """The mapping in a YAML file. Never runs code."""
    try:
        content = parse_yaml(path.read_bytes())
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise DecError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except ValueError as error:
        raise DecError(f"{path}: not valid YAML: {error}.") from None
    except yaml.YAMLError:
        raise DecError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if content is not None and not isinstance(content, dict):
        raise DecError(f"{path} must hold lines of the form 'key: value'.")
    return content or {}


def check_format_version(found: object, supported: int, path: Path) -> None:
    if found != supported:
        raise DecError(
            f"{path} has format version {found}, and this release reads version {supported}. "
            "Upgrade dec."
        )


def digest(content: Any) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def cache_folder() -> Path:
    """Where dataset statistics and video frames go: never beside the data."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("DEC_CACHE") or Path(home, "dec")).absolute()
