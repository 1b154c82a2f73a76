"""Reading and writing videos, a frame at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from dec.data.media.frame_index import FrameIndex
from dec.data.media.images import MAX_PIXELS, turn
from dec.data.media.provenance import mark, seal
from dec.errors import DecError
from dec.geometry import Size, resize
from dec.utils.files import atomic

_USUAL_RATE = 25
_SLACK_SECONDS = 0.2  # that a sound video may end before its header says
_LEAST_STRIDE_TO_SKIP = 8  # with a smaller one, nearly every frame must be decoded anyway
_TICK = Fraction(1, 60_000)  # of the videos that we write
# EXIF's orientation, by the signs of the display matrix's upper left 2 x 2 values.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}

logging.getLogger("libav").setLevel(logging.CRITICAL)  # a damaged file gets our one line


@dataclass(frozen=True)
class VideoFrame:
    number: int
    rgb: np.ndarray  # H x W x 3 bytes, upright
    start: float  # in seconds from the first frame
    duration: float  # until about the next frame that is read


def count_frames(path: Path) -> int:
    """About how many frames a video has, by its header."""
    with opened(path) as (container, stream):
        return stream.frames or round((container.duration or 0) / av.time_base * _rate(stream))


def read_frames(path: Path, stride: int = 1) -> Iterator[VideoFrame]:
    """Every `stride`-th frame. A truncated or damaged video fails after its last sound frame."""
    due = 0
    if stride >= _LEAST_STRIDE_TO_SKIP and (index := index_frames(path)):
        for frame in indexed_frames(path, index, range(0, len(index), stride), stride):
            yield frame
            due += stride
        if due >= len(index):
            return
    yield from (frame for frame in _decode_all(path, stride) if frame.number >= due)


def index_frames(path: Path) -> FrameIndex | None:
    """From one pass that decodes nothing. None for a truncated video, or one without an order."""
    with opened(path) as (container, stream):
        own = _Packets(path, container, stream)
        packets = [(x.pts, x.is_keyframe, x.is_discard) for x in own if x.size]
        if not (index := FrameIndex.of(container, stream, packets)):
            return None
        longest_gap = float(np.diff(index.times).max(initial=0) * stream.time_base)
        return None if own.end_early(longest_gap) else index


def indexed_frames(
    path: Path, index: FrameIndex, numbers: Sequence[int], stride: int = 1
) -> Iterator[VideoFrame]:
    """The frames of these rising numbers, up to the first that does not decode by itself."""
    with opened(path) as (container, stream), suppress(av.InvalidDataError):
        stream.thread_type = "AUTO"
        decoded = index.decode(container, stream, numbers)
        for due, (number, frame) in zip(numbers, decoded, strict=False):
            if number != due or frame.is_corrupt:
                return
            start, duration = (
                float(ticks * stream.time_base)
                for ticks in (int(frame.pts - index.times[0]), frame.duration)
            )
            duration = duration or 1 / _rate(stream)
            yield VideoFrame(number, upright_rgb(frame, path), start, duration * stride)


def _decode_all(path: Path, stride: int) -> Iterator[VideoFrame]:
    count, first, start, longest_gap = 0, None, 0.0, 0.0
    with opened(path) as (container, stream):
        stream.thread_type = "AUTO"
        packets, period = _Packets(path, container, stream), 1 / _rate(stream)
        for packet in packets:
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if count:  # before that, a recording may start between two key frames
                    raise _ends_early(path, count) from None
                continue
            for frame in frames:
                time = count * period if frame.time is None else frame.time
                first = time if first is None else first
                longest_gap, start = max(longest_gap, time - first - start), time - first
                if count % stride == 0:
                    duration = float(frame.duration * (frame.time_base or 0)) or period
                    yield VideoFrame(count, upright_rgb(frame, path), start, duration * stride)
                count += 1
        if not count:
            raise DecError(f"{path} is damaged or not a video: no frame of it decodes.")
        if packets.end_early(longest_gap):
            raise _ends_early(path, count)


@dataclass
class _Packets:
    """Those of the video stream. Once they are through, it knows whether the file was whole."""

    path: Path
    container: Any
    stream: Any
    reached: float = 0.0  # in seconds
    is_cut: bool = False

    def __iter__(self) -> Iterator[Any]:
        for packet in self.container.demux():  # all streams: the header's duration is the longest's
            if (ticks := packet.pts if packet.pts is not None else packet.dts) is not None:
                end = float((ticks + (packet.duration or 0)) * packet.time_base)
                self.reached = max(self.reached, end)
            if packet.stream is self.stream:
                self.is_cut = packet.is_corrupt if packet.size else self.is_cut
                yield packet

    def end_early(self, longest_gap: float) -> bool:
        """`longest_gap` is that between two frames, in seconds."""
        slack = max(_SLACK_SECONDS, 2 * longest_gap)
        return (
            self.is_cut
            or _is_too_small(self.path, self.container, self.stream)
            or self.reached < _end(self.container, self.stream) - slack
        )


@contextmanager
def writing_video(path: Path, size: Size, command: str) -> Iterator[Callable[[VideoFrame], None]]:
    """Yields a function that adds a frame to a marked MP4 file, at the frame's own time."""
    height, width = (side + side % 2 for side in size)  # the codecs need even sides
    # Browsers play H.264, which a build of FFmpeg without GPL code cannot write.
    codec = "libx264" if "libx264" in av.codecs_available else "mpeg4"
    durations: dict[int, int] = {}
    last = -1

    def mux(frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts)
            container.mux(packet)

    def add(frame: VideoFrame) -> None:
        nonlocal last
        encoded = av.VideoFrame.from_ndarray(resize(frame.rgb, (height, width)), "rgb24")
        last = max(round(frame.start / _TICK), last + 1)
        encoded.pts, encoded.time_base = last, _TICK
        durations[last] = round(frame.duration / _TICK)
        mux(encoded)

    with atomic(path) as temporary:
        with av.open(temporary, "w", "mp4") as container:
            container.metadata["comment"] = mark(command)
            stream: Any = container.add_stream(codec, options={"preset": "veryfast", "bf": "0"})
            stream.height, stream.width, stream.codec_context.time_base = height, width, _TICK
            yield add
            mux(None)
        seal(temporary)


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        # An absolute path, so that no name is taken for a protocol.
        with av.open(path.absolute(), metadata_errors="ignore") as container:
            if not container.streams.video:
                raise DecError(f"{path} has no video stream.")
            stream: Any = container.streams.best("video")
            if not stream.codec_context:
                raise DecError(f"{path} has a codec that cannot be read. Convert it to H.264.")
            if stream.width * stream.height > MAX_PIXELS:
                raise DecError(f"{path} has frames of more than {MAX_PIXELS // 10**6} megapixels.")
            yield container, stream
    except av.FFmpegError as error:
        raise DecError(f"{path} is damaged, truncated or not a video ({error.strerror}).") from None


def _rate(stream: Any) -> float:
    return float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)


def _end(container: Any, stream: Any) -> float:
    """When the header says that the file ends, in seconds."""
    if container.format.name == "avi":  # FFmpeg shortens its duration to what is left of the file
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / av.time_base


def _is_too_small(path: Path, container: Any, stream: Any) -> bool:
    size, entries = path.stat().st_size, stream.index_entries
    if container.format.name == "mpegts":  # it has no header, but packets of one of these sizes
        return all(size % packet for packet in (188, 192, 204))
    return bool(len(entries)) and entries[-1].pos + entries[-1].size > size


def _ends_early(path: Path, count: int) -> DecError:
    return DecError(
        f"{path} ends after {count:,} frames: it is truncated or damaged. Copy it again, or keep "
        "its sound part with `ffmpeg -i OLD NEW`."
    )


def upright_rgb(frame: Any, path: Path) -> np.ndarray:
    rgb = frame.to_ndarray(format="rgb24", interpolation="BICUBIC")
    if frame.format.components[0].bits == 16 and 0 < rgb.max() < 64:
        raise DecError(
            f"{path} uses a small part of its 16 bits, and would be nearly black. Save its frames "
            "as 16-bit PNG files, whose range is chosen for you."
        )
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return np.ascontiguousarray(rgb)
    signs = np.sign(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]])
    return turn(rgb, _ORIENTATIONS.get(tuple(signs.tolist()), 1))
