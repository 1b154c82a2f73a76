"""The demo, what users do with its model, and the benchmark's GPU rows."""

import json
from pathlib import Path

import numpy as np
import torch

from benchmarks import measure
from benchmarks.gpu_check.outcomes import Failed, Skipped
from benchmarks.measuring import BRIEF, environment
from dec import DecError, Predictor
from dec.cli import main as dec
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline.demo import run_demo
from dec.pipeline.folders import RESULTS_FILE
from dec.utils.memory import is_out_of_memory

GPU_ROWS = ("mic-step", "deeplab-step", "predict", "fed")
_LEAST_MIOU = 40  # far below a sound demo's, and far above an untrained one's
_IMAGES = 8


def check_demo(run: Path, device: torch.device, quick: bool) -> str:
    short = ["DEC.STEP_SCALE", "0.01", "DATALOADER.NUM_WORKERS", "0"] if quick else []
    run_demo(run, ["MODEL.DEVICE", device.type, *short])
    [scores] = json.loads((run / RESULTS_FILE).read_text())["rows"]["dec"].values()
    found = f"{scores['mIoU']:.1f} mIoU"
    if scores["mIoU"] < _LEAST_MIOU and not quick:
        raise Failed(found)
    return found


def check_prediction(run: Path, device: torch.device) -> str:
    exact, mixed = (
        _agreement(run, Predictor.load(_model(run), device.type, x)) for x in (False, True)
    )
    found = f"{exact:.2%} of the CPU's pixels in float32, {mixed:.2%} in 16 bits"
    if exact < 0.999 or mixed < 0.95:
        raise Failed(found)
    return found


def check_export(run: Path) -> str:
    file, sample = run / "model.onnx", _images(run)[0]
    if dec(["export", str(_model(run)), "--output", str(file), "--sample", str(sample)]):
        raise Failed("dec export refused: see its message above")
    agreement = _agreement(run, Predictor.load(file, "cpu"))
    found = f"{agreement:.2%} of the CPU's pixels in ONNX Runtime"
    if agreement < 0.995:
        raise Failed(found)
    return found


def check_row(row: str, device: torch.device, quick: bool) -> str:
    if device.type != "cuda" and not quick:
        raise Skipped("it needs a CUDA GPU")
    try:
        with environment(**{BRIEF: "1"}):
            [(_, found)] = measure([row], quick)
    except (DecError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise Skipped("it, or its baseline, does not fit in this GPU's memory") from None
    return str(found)


def _model(run: Path) -> Path:
    if not (run / MODEL_FILE).exists():
        raise Skipped("it needs the demo's model")
    return run / MODEL_FILE


def _images(run: Path) -> list[Path]:
    return sorted((_model(run).parent / "data/dusk-val/images").iterdir())[:_IMAGES]


def _agreement(run: Path, predictor: Predictor) -> float:
    exact = Predictor.load(_model(run), "cpu", mixed=False)
    return float(np.mean([predictor(path) == exact(path) for path in _images(run)]))
