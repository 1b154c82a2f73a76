"""Arithmetic on sizes. While a model is exported, they are tensors and must stay so.

`max`, `min`, `int` and `if` would fix a size at that of the example which is traced.
"""

from typing import Any


def is_traced(size: Any) -> bool:
    # A tuple: PyTorch 2.7 cannot compile `int | float`, and would break its graph at each resize.
    return not isinstance(size, (int, float)) and hasattr(size, "clamp")


def larger(first: Any, second: Any) -> Any:
    if is_traced(second):
        first, second = second, first
    return first.clamp(min=second) if is_traced(first) else max(first, second)


def smaller(first: Any, second: Any) -> Any:
    return -larger(-first, -second)


def rounded(size: Any) -> Any:
    """Of a positive number, with halves rounded up. A graph's float32 may fall just short."""
    return (size + 0.5005).long() if is_traced(size) else int(size + 0.5)


def ceil_div(dividend: Any, divisor: Any) -> Any:
    return (dividend + divisor - 1) // divisor
