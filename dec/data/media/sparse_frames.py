"""A few frames of a long video, without decoding the rest where its index allows that."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from dec.data.media.video import count_frames, index_frames, indexed_frames, read_frames
from dec.errors import DecError


class SparseFrames:
    """Frames have the numbers that `read_frames` gives them."""

    def __init__(self, path: Path) -> None:
        self.path, self._index = path, index_frames(path)
        counted = len(self._index) if self._index else count_frames(path)
        self._count = counted or sum(1 for _ in read_frames(path))  # a raw stream has no header

    def __len__(self) -> int:
        return self._count

    def spread(self, count: int) -> list[int]:
        """At most so many numbers at even distances. A key frame nearby is quicker to decode."""
        if not self._index:
            return list(range(0, len(self), math.ceil(len(self) / count))) if count else []
        edges = np.linspace(0, len(self), min(count, len(self)) + 1).astype(int)
        keys = np.append(np.flatnonzero(self._index.keys == self._index.packets), len(self))
        first_keys = keys[np.searchsorted(keys, edges[:-1])]
        return np.where(first_keys < edges[1:], first_keys, (edges[:-1] + edges[1:]) // 2).tolist()

    def read(self, numbers: Collection[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Each number with its H x W x 3 bytes, in order."""
        due = sorted(set(numbers))
        if self._index and due and due[-1] < len(self):
            for frame in indexed_frames(self.path, self._index, list(due)):
                yield due.pop(0), frame.rgb
        for frame in read_frames(self.path, math.gcd(*due) or 1) if due else ():
            if frame.number == due[0]:
                yield due.pop(0), frame.rgb
            if not due:
                break
        if due:
            raise DecError(f"{self.path} has no frame {due[0]:,}.")
