"""The values that a setting may take."""

from collections.abc import Callable
from math import inf, isfinite
from typing import Any

Limit = tuple[str, Callable[[Any], bool]]  # in words, and as a test


def number(low: float, high: float = inf) -> Limit:
    words = f"at least {low:.12g}" if high == inf else f"from {low:.12g} to {high:.12g}"
    return words, lambda x: type(x) in (int, float) and isfinite(x) and low <= x <= high


def list_of(item: Limit, *lengths: int) -> Limit:
    count = f"{max(lengths)} " if lengths else ""
    return (
        f"a list of {count}values, each {item[0]}",
        lambda x: (not lengths or len(x) in lengths) and all(map(item[1], x)),
    )


def choice(*options: object) -> Limit:
    return " or ".join(map(str, options)), lambda x: x in options


SHARE = number(0, 1)
NAMES = list_of(("a name or a path", lambda x: isinstance(x, str) and bool(x)))
_SIDE: Limit = ("a whole number from 16 to 16384", lambda x: type(x) is int and 16 <= x <= 16384)
SIZE, SIZE_OR_NONE = list_of(_SIDE, 2), list_of(_SIDE, 0, 2)
RANGE: Limit = (
    "two values, the lower first",
    lambda x: list_of(number(-inf), 2)[1](x) and x[0] < x[1],
)
SCALE = number(0.01, 8)
SCALES: Limit = (f"a list of values, each {SCALE[0]}", lambda x: x and all(map(SCALE[1], x)))
