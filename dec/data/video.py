"""Videos as targets. Their frames are cached as pictures, since training draws them at random."""

from pathlib import Path

import cv2

from dec.console import progress, warn
from dec.data.pictures import MAX_PIXELS
from dec.errors import DecError
from dec.files import atomic, cache_folder, digest, read_json, write_json

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg"})


def video_frames(video: Path, stride: int) -> dict[int, str]:
    """The path of a picture of every `stride`-th frame, by frame number."""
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
    capture = cv2.VideoCapture(str(video.resolve()), cv2.CAP_FFMPEG)
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
        raise DecError(f"{video} has frames of more than {MAX_PIXELS // 10**6} megapixels.")
    declared = max(capture.get(cv2.CAP_PROP_FRAME_COUNT), 0)
    numbers, count = [], 0
    with progress(f"reading {video.name}", declared) as bar:
        while capture.grab():
            if count % stride == 0:
                _, jpeg = cv2.imencode(".jpg", capture.retrieve()[1])
                with atomic(folder / f"{count}.jpg", sync=False) as temporary:
                    temporary.write_bytes(jpeg.tobytes())
                numbers.append(count)
            count += 1
            bar.advance()
    capture.release()
    if not numbers:
        raise DecError(f"{video} is damaged or not a video: no frame of it decodes.")
    if count < 0.9 * declared:  # some containers only estimate their length
        warn(f"{video} ends after {count:,} of its {declared:,.0f} frames. It may be truncated.")
    return numbers
