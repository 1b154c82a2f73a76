"""Rows that set a training step beside that of release 0.2.0, from the checkout's history."""

import json
from pathlib import Path

from benchmarks import step_probe
from benchmarks.measuring import Measurement
from benchmarks.release import NO_HISTORY, ROOT, python_in, unpack_release
from benchmarks.training import NARROW, on_samples
from dec.config import Settings
from dec.utils.threads import threaded_map


def daformer_step(folder: Path, quick: bool) -> Measurement:
    """The work of `daformer-step`, in processor time on one thread."""
    settings = {
        "MODEL.MIT.VARIANT": "b0",
        "MODEL.DEVICE": "cpu",
        "SOLVER.MAX_ITER": 2 if quick else 6,
    }
    settings = on_samples(settings, folder, (64, 64) if quick else (512, 512), quick)
    found = _both("processor_seconds", "daformer", settings, folder, quick)
    return _ratio(found, "{:.2f} s to {:.2f} s a step")


def mic_operators(folder: Path, quick: bool) -> Measurement:
    """The operators in a step of MIC with HRDA on MiT-B5, without compilation.

    Their number depends on the network's depth. So this one is as deep, but narrow, on tiny crops.
    """
    narrow = {key: x for key, x in NARROW.items() if key != "MODEL.MIT.DEPTHS"}
    settings = on_samples({}, folder, (64, 64), quick) | narrow
    settings |= {"SOLVER.MAX_ITER": 2, "ADAPTATION.MIC.PATCH": 8, "DATALOADER.NUM_WORKERS": 0}
    return _ratio(_both("operators", "mic", settings, folder, quick), "{:,.0f} to {:,.0f} a step")


def _ratio(found: tuple[float, float] | None, details: str) -> Measurement:
    return Measurement(found[0] / found[1], details.format(*found)) if found else NO_HISTORY


def _both(
    measure: str, method: str, settings: Settings, folder: Path, quick: bool
) -> tuple[float, float] | None:
    """The release's value and ours, each from a process of its own. When quick, ours twice."""
    config = f"benchmarks/gta5_to_cityscapes/{method}.yaml"
    texts = {key: x if isinstance(x, str) else json.dumps(x) for key, x in settings.items()}
    options = [word for pair in texts.items() for word in pair]
    if quick:
        return (ours := step_probe.probe(measure, config, options)), ours
    if not (release := unpack_release(folder)):
        return None

    def value(root: Path) -> float:
        arguments = step_probe.__file__, measure, config, json.dumps(options)
        return float(python_in(root, folder, *arguments))

    theirs, ours = threaded_map(value, [release, ROOT], threads=2)  # both meet the same load
    return theirs, ours
