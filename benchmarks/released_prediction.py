"""Rows that set prediction beside that of release 0.2.0, with `streets/best.yaml`'s network.

Each side is a process of its own on one thread, and its processor time counts.
"""

import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.measuring import Measurement
from benchmarks.release import NO_HISTORY, ROOT, python_in, unpack_release
from benchmarks.samples import write_samples
from dec.data.media.video import VideoFrame, writing_video
from dec.data.scenes import TARGET_STYLE, draw_scene
from dec.inference import Predictor
from dec.utils.threads import threaded_map

_SMALL, _IMAGES = (187, 621), 100
_TINY = {
    "MODEL.BACKBONE.NAME": "build_resnet_backbone",
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.RESNETS.OUT_FEATURES": ["res2"],
    "MODEL.SEM_SEG_HEAD.NAME": "DeepLabV2Head",
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res2"],
}
# These run under both versions.
_SAVE = """
import sys, pathlib, dec, dec.config as config, dec.modeling as modeling
modeling.save_model(modeling.build_model({}), pathlib.Path(sys.argv[1]))
"""
_COMMAND = """
import sys, time, dec.cli
assert not dec.cli.main([*sys.argv[1:], "--device", "cpu"])
print(time.process_time())
"""
_CALLS = """
import sys, time, dec, dec.data
predictor, image = dec.Predictor.load(sys.argv[1], "cpu"), dec.data.read_picture(sys.argv[2])
predictor(image)
started = time.process_time()
[predictor(image) for _ in range(3)]
print((time.process_time() - started) / 3)
"""


def on_a_folder(folder: Path, quick: bool, int8: bool = False) -> Measurement:
    """`dec predict` on 100 images of 621 x 187, start-up included; with `int8`, of our export."""
    if not (sides := _Sides.with_model(folder, quick)):
        return NO_HISTORY
    images = Path(write_samples(folder, *(((32, 48), 1) if quick else (_SMALL, _IMAGES))), "images")
    ours = sides.model
    if int8:
        from dec.inference.export import export_onnx

        ours, samples = folder / "model.onnx", [str(images / "0.png")]
        with patch.dict("dec.inference.export.LEAST_AGREEMENT", int8=0):  # of random weights
            predictor = Predictor.load(sides.model, "cpu")
            export_onnx(predictor, ours, samples=samples, dynamic=True, precision="int8")
    return sides.predict(images, ours)


def on_a_video(folder: Path, quick: bool) -> Measurement:
    """`dec predict` on a 1080p video of one frame, start-up included."""
    if not (sides := _Sides.with_model(folder, quick)):
        return NO_HISTORY
    size = (32, 48) if quick else (1080, 1920)
    scene, _ = draw_scene(TARGET_STYLE, size, np.random.default_rng(0))
    with writing_video(video := folder / "a.mp4", size, "the benchmark") as add:
        add(VideoFrame(0, scene, 0, 0.04))
    return sides.predict(video, sides.model)


def from_python(folder: Path, quick: bool) -> Measurement:
    """A call of a loaded `Predictor` on an image of 621 x 187."""
    if not (sides := _Sides.with_model(folder, quick)):
        return NO_HISTORY
    image = Path(write_samples(folder, (32, 48) if quick else _SMALL, 1), "images/0.png")
    return sides.compare(_CALLS, [sides.model, image], [sides.model, image])


class _Sides:
    """The release and ourselves. When quick, both are this process, with a tiny network."""

    def __init__(self, folder: Path, release: Path | None) -> None:
        self.folder, self.release, self.model = folder, release, folder / "model.safetensors"

    @classmethod
    def with_model(cls, folder: Path, quick: bool) -> "_Sides | None":
        """The release writes the model file, with random weights."""
        sides = cls(folder, None if quick else unpack_release(folder))
        if not (quick or sides.release):
            return None
        cfg = f"config.config_from({_TINY})" if quick else "dec.load_config('streets/best.yaml')"
        sides.run(sides.release, _SAVE.format(cfg), [sides.model])
        return sides

    def predict(self, inputs: Path, our_model: Path) -> Measurement:
        theirs, ours = (
            ["predict", model, inputs, "--output", self.folder / output]
            for model, output in [(self.model, "theirs"), (our_model, "ours")]
        )
        return self.compare(_COMMAND, theirs, ours)

    def compare(self, code: str, *arguments: Sequence[object]) -> Measurement:
        jobs = zip([self.release, self.release and ROOT], arguments, strict=True)
        each: Any = partial(threaded_map, threads=2) if self.release else map  # for the same load
        theirs, ours = each(lambda job: float(self.run(job[0], code, job[1])), jobs)
        return Measurement(theirs / ours, f"{theirs:.2f} s to {ours:.2f} s")

    def run(self, root: Path | None, code: str, arguments: Sequence[object]) -> str:
        if root:
            return python_in(root, self.folder, "-c", code, *arguments, OMP_NUM_THREADS="1")
        argv = ["dec", *map(str, arguments)]
        with patch.object(sys, "argv", argv), redirect_stdout(io.StringIO()) as printed:
            exec(code, {})
        return printed.getvalue()
