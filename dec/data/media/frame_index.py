"""Which packet of a video holds which frame, so that a few frames need not cost all."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# Each of their packets is one frame. Others have packets that show nothing, or two frames.
_CODECS = ("h264", "hevc", "vp9", "av1", "mjpeg", "prores")
Packet = tuple[int | None, bool, bool]  # its time, whether it is a key frame, whether it is hidden


@dataclass(frozen=True)
class FrameIndex:
    """A frame's number is its place in the order of time, and a packet's that in the file."""

    times: np.ndarray  # of each frame, in ticks
    packets: np.ndarray  # of each frame: its own
    keys: np.ndarray  # of each frame: the packet from which on it can be decoded

    @classmethod
    def of(cls, container: Any, stream: Any, packets: Sequence[Packet]) -> "FrameIndex | None":
        """None where only decoding can tell the frames' numbers."""
        codec, known = stream.codec_context, {time for time, _, _ in packets} - {None}
        # A raw stream has no times, joined recordings repeat them, and AVI has those of decoding.
        if (
            codec.codec.canonical_name not in _CODECS
            or not 0 < len(known) == len(packets)
            or (container.format.name == "avi" and codec.has_b_frames)
        ):
            return None
        times, is_key, is_hidden = map(np.array, zip(*packets, strict=True))
        keys, order = np.flatnonzero(is_key), np.argsort(times)
        shown = order[~is_hidden[order]]
        if not len(shown) or not is_key[0] or order[0] or (np.diff(times[keys]) < 0).any():
            return None
        starts = keys[np.searchsorted(times[keys], times[shown], side="right") - 1]
        return cls(times[shown], shown, starts) if (starts <= shown).all() else None

    def __len__(self) -> int:
        return len(self.times)

    def decode(
        self, container: Any, stream: Any, numbers: Collection[int]
    ) -> Iterator[tuple[int, Any]]:
        """These frames with their numbers, from a file just opened. Some may fail to come."""
        by_time = {self.times[number]: number for number in numbers}
        wanted, codec = {self.packets[number] for number in numbers}, stream.codec_context
        is_needed = np.zeros(max(wanted, default=-1) + 2, bool)
        for number in numbers:
            is_needed[self.keys[number] : self.packets[number] + 1] = True
        packets = (packet for packet in container.demux(stream) if packet.size)
        for at, packet in zip(range(len(is_needed) - 1), packets, strict=False):
            if not is_needed[at]:
                continue
            if codec.name in ("h264", "hevc"):  # they can pass over frames that no other refers to
                codec.skip_frame = "DEFAULT" if at in wanted else "NONREF"
            frames = packet.decode()
            if not is_needed[at + 1]:
                frames += stream.decode(None)
                codec.flush_buffers()
            yield from ((by_time[frame.pts], frame) for frame in frames if frame.pts in by_time)
