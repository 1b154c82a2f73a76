"""Reading users' YAML, strictly and within limits."""

from pathlib import Path
from typing import Any

import yaml

from dec.errors import DecError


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
