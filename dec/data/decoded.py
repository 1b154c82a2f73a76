"""A bounded cache of decoded images, in memory that forked loader workers share."""

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np


class DecodedCache:
    """Keeps as many of N images as fit in `capacity` bytes, from their first use on.

    Draws are independent of each other, so a fixed choice hits as often as any policy of eviction.
    """

    def __init__(self, shapes: np.ndarray, capacity: float) -> None:
        """`shapes` is N x 2 or N x 3."""
        self._shapes, self._ends = shapes, np.cumsum(shapes.prod(axis=1))
        self._count = int(np.searchsorted(self._ends, capacity, side="right"))
        if self._count:
            # Anonymous pages take memory only once they are written.
            self._bytes = np.frombuffer(mmap.mmap(-1, int(self._ends[self._count - 1])), np.uint8)
            self._filled = np.frombuffer(mmap.mmap(-1, self._count), np.bool_)

    def __contains__(self, index: int) -> bool:
        return index < self._count

    def get(self, index: int, decode: Callable[[], np.ndarray]) -> np.ndarray:
        if index not in self:
            return decode()
        shape, end = self._shapes[index], self._ends[index]
        pixels = self._bytes[end - shape.prod() : end].reshape(shape)
        if not self._filled[index]:  # two workers may race here, and write the same bytes
            pixels[...] = decode()
            self._filled[index] = True
        return pixels

    def __getstate__(self) -> dict[str, Any]:
        return {"_count": 0}  # a worker that is not forked would get a copy, so it gets none
