"""Rows on what `dec predict` adds to the network."""

import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.measuring import Measurement, peak_kilobytes, seconds
from benchmarks.samples import write_samples
from dec.config import config_from, load_config, settings_of
from dec.data import read_picture
from dec.data.media.video import read_frames
from dec.data.scenes import TARGET_STYLE, draw_scene
from dec.device import choose_device
from dec.inference import Predictor
from dec.inference.files import predict_files
from dec.modeling import Model, build_model, save_model
from dec.utils.memory import keep_freed_memory

_ROUNDS = 2  # the two sides take turns, so that other work on the machine slows both


def folder_overhead(folder: Path, quick: bool) -> Measurement:
    """One ResNet-18 on 200 decoded images, over `dec predict` on their PNG files."""
    size, count = ((32, 48), 2) if quick else ((192, 640), 200)
    files = Path(write_samples(folder, size, count), "images")
    keep_freed_memory()
    predictor = Predictor(_street_network().to(choose_device()))
    images = [read_picture(path) for path in files.iterdir()]
    predictor(images[0])
    sides: list[Callable[[], object]] = [
        lambda: [predictor(image) for image in images],
        partial(predict_files, predictor, [str(files)], folder / "masks"),
    ]
    bare, ours = np.min([[seconds(side, 1) for side in sides] for _ in range(_ROUNDS)], axis=0)
    return Measurement(bare / ours, f"{count} images: {bare:.1f} s bare, {ours:.1f} s with files")


def video_memory(folder: Path, quick: bool) -> Measurement:
    """The peak memory of `dec predict` on a video of 500 frames, over that on 10,000."""
    if sys.platform != "linux":
        return Measurement(None, "needs Linux")
    counts, peaks = (2, 4) if quick else (500, 10_000), []
    # A small input makes the network quick. What could pile up has the frames' size.
    save_model(_street_network(scale=0.2), folder / "model.safetensors")
    scene, _ = draw_scene(TARGET_STYLE, (180, 320), np.random.default_rng(0))
    for count in counts:
        video = folder / f"{count}.mp4"
        writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 25, (320, 180))
        for number in range(count):
            writer.write(np.roll(scene, number, axis=1))
        writer.release()
        options = ["--output", folder / "out", "--write", "indices,overlays"]
        peaks.append(peak_kilobytes("predict", folder, video, *options))
    details = ", ".join(f"{x / 1024:.0f} MB for {n:,}" for n, x in zip(counts, peaks, strict=True))
    return Measurement(peaks[0] / peaks[1], f"{details} frames")


def video_stride(folder: Path, quick: bool) -> Measurement:
    """Decoding all of a 1080p video, as 0.2.0 did for any stride, over reading 1 frame in 187.

    It is H.264 with B-frames and a key frame each second, as from a camera. Processor time counts.
    """
    (height, width), count = ((32, 48), 40) if quick else ((1080, 1920), 30 * 19)
    scene, _ = draw_scene(TARGET_STYLE, (height, width), np.random.default_rng(0))
    with av.open(video := folder / "a.mp4", "w") as file:
        options = {"preset": "superfast", "g": "30"}
        stream: Any = file.add_stream("libx264", 30, options, width=width, height=height)
        planes: Any = cv2.cvtColor(scene, cv2.COLOR_RGB2YUV_I420)
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(np.roll(planes, 2 * number, axis=1), "yuv420p")
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    started = time.process_time()
    with av.open(video) as file:
        deque(file.decode(video=0), maxlen=0)
    theirs = time.process_time() - started
    deque(read_frames(video, 187), maxlen=0)  # not a multiple of 30, which would be too easy
    ours = time.process_time() - started - theirs
    return Measurement(theirs / ours, f"{count} frames: {theirs:.2f} s to {ours:.2f} s")


def _street_network(scale: float | None = None) -> Model:
    settings = settings_of(load_config("streets/dec_r18.yaml"), "MODEL", "INPUT.TEST")
    return build_model(config_from(settings | ({"INPUT.TEST.SCALE": scale} if scale else {})))
