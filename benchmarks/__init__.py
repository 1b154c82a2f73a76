"""Speed and memory, as ratios to a baseline that is measured in the same run."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import (
    data,
    inference,
    layouts,
    released_prediction,
    released_steps,
    scale,
    sharing,
    steps,
)
from benchmarks.measuring import Measurement, environment
from dec.errors import one_of

# A row takes an empty folder, and whether to be quick.
ROWS: dict[str, Callable[[Path, bool], Measurement]] = {
    "load": data.loading,
    "load-cached": partial(data.loading, cached=True),
    "load-layouts": layouts.loading,
    "score": data.scoring,
    "ensemble": steps.ensemble,
    "daformer-step": steps.daformer_step,
    "daformer-release": released_steps.daformer_step,
    "mic-operators": released_steps.mic_operators,
    "mic-step": steps.mic_step,
    "deeplab-step": steps.deeplab_step,
    "predict": steps.prediction,
    "predict-folder": inference.folder_overhead,
    "predict-release": released_prediction.on_a_folder,
    "predict-int8": partial(released_prediction.on_a_folder, int8=True),
    "predict-1080p": released_prediction.on_a_video,
    "predictor-release": released_prediction.from_python,
    "video-stride": inference.video_stride,
    "shared-step": sharing.shared_step,
    "shared-predict": sharing.shared_prediction,
    "student-predict": sharing.student_prediction,
    "fed": steps.fed,
    "list": scale.listing_time,
    "check-layouts": layouts.checking,
    "list-workers": scale.worker_memory,
    "score-memory": scale.scoring_memory,
    "video-memory": inference.video_memory,
}


def measure(names: Sequence[str] = (), quick: bool = False) -> Iterator[tuple[str, Measurement]]:
    for name in [one_of(name, ROWS, "A row") for name in names] or ROWS:
        with tempfile.TemporaryDirectory() as folder, environment(DEC_CACHE=f"{folder}/cache"):
            found = ROWS[name](Path(folder), quick)
        yield name, found
