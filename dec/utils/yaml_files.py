"""Reading users' YAML, strictly and within limits."""

from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from dec.errors import DecError

_MAX_SIZE = 2_000_000  # a table of all 65,536 label values has about half
_MAX_DEPTH = 32
_TOO_DEEP = f"it is nested more than {_MAX_DEPTH} levels deep"


def _refuse_if(is_faulty: bool, problem: str, event: Any) -> None:
    if is_faulty:
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _StrictLoader(yaml.SafeLoader):
    """PyYAML would silently keep the last of two equal keys, and read the label value 010 as 8.

    It would also follow aliases to any size and depth, so each node is measured as if expanded.
    """

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._measures: dict[yaml.Node, tuple[int, int]] = {}  # characters and levels

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        self._depth += 1
        _refuse_if(self._depth > _MAX_DEPTH, _TOO_DEEP, event)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            _refuse_if(node not in self._measures, "an alias stands inside its own anchor", event)
            return node
        size, levels = len(node.value) + 1, 1
        if not isinstance(node, yaml.ScalarNode):
            children = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            measures = [self._measures[child] for child in children]
            size += sum(size for size, _ in measures)
            levels += max((levels for _, levels in measures), default=0)
        _refuse_if(levels > _MAX_DEPTH, _TOO_DEEP, event)
        _refuse_if(size > _MAX_SIZE, f"its aliases expand to over {_MAX_SIZE:,} characters", event)
        self._measures[node] = size, levels
        return node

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
    if path.stat().st_size > _MAX_SIZE:
        raise DecError(f"{path} is larger than the limit of {_MAX_SIZE // 10**6} MB for YAML.")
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
