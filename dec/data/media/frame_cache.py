"""A video's frames as image files in the cache, since training draws them at random."""

from pathlib import Path

import cv2

from dec.data.media.video import count_frames, read_frames
from dec.utils.console import progress
from dec.utils.files import atomic, cache_folder, read_json, write_json
from dec.utils.hashing import cached_file_digest


def cached_frames(video: Path, stride: int) -> dict[int, str]:
    """The path of an image of every `stride`-th frame, by frame number."""
    folder = cache_folder() / "frames" / f"{cached_file_digest(video)}-{stride}"
    index = folder / "frames.json"
    numbers = read_json(index) if index.exists() else []
    if not numbers or not all((folder / f"{number}.jpg").exists() for number in numbers):
        numbers = _extract(video, stride, folder)
        write_json(index, numbers, indent=None)
    return {number: str(folder / f"{number}.jpg") for number in numbers}


def _extract(video: Path, stride: int, folder: Path) -> list[int]:
    numbers = []
    with progress(f"reading {video.name}", count_frames(video) // stride) as bar:
        for frame in read_frames(video, stride):
            _, jpeg = cv2.imencode(".jpg", frame.rgb[..., ::-1])
            with atomic(folder / f"{frame.number}.jpg", sync=False) as temporary:
                temporary.write_bytes(jpeg.tobytes())
            numbers.append(frame.number)
            bar.advance()
    return numbers
