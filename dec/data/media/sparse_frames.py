"""A few frames of a long video, without decoding the rest."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from dec.data.media.video import opened, read_frames, upright_rgb
from dec.errors import DecError


class SparseFrames:
    """Frames have the numbers that `read_frames` gives them: their place in the order of time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as (container, stream):
            packets = [
                (x.pts, x.is_keyframe, x.is_discard) for x in container.demux(stream) if x.size
            ]
            is_shuffled = container.format.name == "avi" and stream.codec_context.has_b_frames
        self._keys = sorted(time for time, is_key, _ in packets if is_key and time is not None)
        times = [time for time, _, is_hidden in packets if not is_hidden]
        # A raw stream has no times, joined recordings repeat them, and AVI has those of decoding.
        is_distinct = len(set(times) - {None}) == len(times)
        self._is_timed = bool(self._keys) and is_distinct and not is_shuffled
        self._times = sorted(x for x in times if x >= self._keys[0]) if self._is_timed else times

    def __len__(self) -> int:
        return len(self._times)

    def spread(self, count: int) -> list[int]:
        """At most so many numbers at even distances. A key frame nearby is quicker to decode."""
        if not self._is_timed:
            return list(range(0, len(self), len(self) // count + 1)) if count else []
        edges = np.linspace(0, len(self), min(count, len(self)) + 1).astype(int)
        middles = (edges[:-1] + edges[1:]) // 2
        keys = np.append(np.searchsorted(self._times, self._keys), len(self))
        first_keys = keys[np.searchsorted(keys, edges[:-1])]
        return np.where(first_keys < edges[1:], first_keys, middles).tolist()

    def read(self, numbers: Collection[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Each number with its H x W x 3 bytes, in order."""
        missing = set(numbers)
        if missing and max(missing) < len(self):
            for number, rgb in (
                self._by_time(missing) if self._is_timed else self._by_count(missing)
            ):
                missing.discard(number)
                yield number, rgb
                if not missing:
                    return
        if missing:
            raise DecError(f"{self.path} has no frame {max(missing):,}: it is shorter, or damaged.")

    def _by_count(self, numbers: set[int]) -> Iterator[tuple[int, np.ndarray]]:
        frames = read_frames(self.path, stride=math.gcd(*numbers) or 1)
        return ((frame.number, frame.rgb) for frame in frames if frame.number in numbers)

    def _by_time(self, numbers: set[int]) -> Iterator[tuple[int, np.ndarray]]:
        wanted = {self._times[number]: number for number in numbers}
        keys = np.searchsorted(self._keys, list(wanted), side="right") - 1
        last_after = dict(sorted(zip((self._keys[x] for x in keys), wanted, strict=True)))
        with opened(self.path) as (container, stream):
            until = None  # the time of the last frame that the decoder is running for
            for packet in container.demux(stream):
                if packet.is_keyframe and packet.pts in last_after:
                    if until is None:
                        stream.codec_context.flush_buffers()
                    until = last_after[packet.pts]
                for frame in packet.decode() if until is not None else ():
                    if frame.pts in wanted:
                        yield wanted.pop(frame.pts), upright_rgb(frame, self.path)
                    until = None if frame.pts == until else until
