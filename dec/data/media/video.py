"""Reading videos: as a stream, or cached as images, since training draws frames at random."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dec.data.media.images import MAX_PIXELS
from dec.errors import DecError
from dec.utils.console import progress, warn
from dec.utils.files import atomic, cache_folder, read_json, write_json
from dec.utils.hashing import digest

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg"})
_USUAL_RATE = 25.0


@dataclass(frozen=True)
class Video:
    """A video file, and what its header declares."""

    path: Path
    length: int  # in frames; an estimate, or 0, in some containers
    rate: float  # frames a second

    @classmethod
    def open(cls, path: Path) -> "Video":
        with _capture(path) as capture:
            width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
            length, rate = map(capture.get, (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FPS))
        if width * height > MAX_PIXELS:
            raise DecError(f"{path} has frames of more than {MAX_PIXELS // 10**6} megapixels.")
        return cls(path, int(max(length, 0)), rate if 0 < rate <= 1000 else _USUAL_RATE)

    def frames(
        self, stride: int = 1, if_short: Callable[[str], None] = warn
    ) -> Iterator[tuple[int, np.ndarray]]:
        """The number and the H x W x 3 RGB bytes of every `stride`-th frame."""
        count = 0
        with _capture(self.path) as capture:
            while capture.grab():
                if count % stride == 0:
                    decoded, bgr = capture.retrieve()
                    if not decoded:
                        break
                    yield count, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
                count += 1
        if not count:
            raise DecError(f"{self.path} is damaged or not a video: no frame of it decodes.")
        if count < 0.9 * self.length:
            if_short(
                f"{self.path} ends after {count:,} of its {self.length:,} frames. It may be "
                "truncated."
            )


def silence_codecs() -> None:
    """In this whole process. They would print several lines before our one on a damaged file."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # FFmpeg's "quiet"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        yield capture
    finally:
        capture.release()


def video_frames(video: Path, stride: int) -> dict[int, str]:
    """The path of an image of every `stride`-th frame, by frame number."""
    status = video.stat()
    stamp = [str(video.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns, stride]
    folder = cache_folder() / "frames" / digest(stamp)
    index = folder / "frames.json"
    numbers = read_json(index) if index.exists() else []
    if not numbers or not all((folder / f"{number}.jpg").exists() for number in numbers):
        numbers = _extract(video, stride, folder)
        write_json(index, numbers, indent=None)
    return {number: str(folder / f"{number}.jpg") for number in numbers}


def _extract(video: Path, stride: int, folder: Path) -> list[int]:
    source, numbers = Video.open(video), []
    with progress(f"reading {video.name}", source.length // stride) as bar:
        for number, rgb in source.frames(stride):
            _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1])
            with atomic(folder / f"{number}.jpg", sync=False) as temporary:
                temporary.write_bytes(jpeg.tobytes())
            numbers.append(number)
            bar.advance()
    return numbers
