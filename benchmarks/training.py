"""Timing a config's training steps, on generated images and random weights."""

import itertools
import os
import time
from collections.abc import Generator
from pathlib import Path

import torch
from detectron2.engine import SimpleTrainer
from detectron2.engine.hooks import CallbackHook

from benchmarks.measuring import BRIEF
from benchmarks.samples import write_samples
from dec.config import Settings, config_from
from dec.data.loader import Crops
from dec.device import choose_device
from dec.engine import Trainer
from dec.engine.compilation import can_compile_for
from dec.engine.processes import loader_workers
from dec.geometry import Size

NARROW = {
    "MODEL.MIT.WIDTHS": [8, 8, 10, 16],
    "MODEL.MIT.DEPTHS": [1, 1, 1, 1],
    "MODEL.RESNETS.WIDTH_PER_GROUP": 4,
    "MODEL.RESNETS.RES2_OUT_CHANNELS": 64,
    "MODEL.SEM_SEG_HEAD.CONVS_DIM": 8,
    "MODEL.SEM_SEG_HEAD.EMBED_DIM": 8,
    "MODEL.SEM_SEG_HEAD.ASPP_CHANNELS": 8,
    "MODEL.TIMM.NAME": "test_vit",
    "MODEL.TIMM.MASK_TOKEN": False,
    "MODEL.BACKBONE.FREEZE_AT": 0,
    "SOLVER.IMS_PER_BATCH": 2,
    "SOLVER.COMPILE": "never",
}


class _Preloaded(Trainer):
    def load(self, steps: range) -> Generator[dict[str, Crops], None, None]:
        loaded = list(super().load(steps[: min(len(steps) // 2, 4)]))
        yield from itertools.islice(itertools.cycle(loaded), len(steps))


def on_samples(
    settings: Settings, folder: Path, crop: Size, quick: bool, images: int = 2
) -> Settings:
    """The settings with random weights, on generated images of twice the crop's size."""
    samples = folder / str(crop)
    if not samples.exists():
        write_samples(samples, (2 * crop[0], 2 * crop[1]), images)
    changes: Settings = {
        "DATASETS.TRAIN": [str(samples)],
        "DATASETS.TARGET": [str(samples)],
        "DATASETS.TEST": [],
        "INPUT.CROP.SIZE": crop,
        "INPUT.SAMPLING.RARE.ENABLED": False,
        "MODEL.BACKBONE.WEIGHTS": "",
        "MODEL.HRDA.DETAIL_SIZE": [side // 2 for side in crop],
        "OUTPUT_DIR": str(folder / "output"),
        # As in a run of the published length.
        "SOLVER.COMPILE": "always" if _compiles(settings) else "never",
    }
    changes |= {f"INPUT.{role}.BOX": [] for role in ("SOURCE", "TARGET", "TEST")}
    changes |= {f"INPUT.{role}.SCALES": [1.0] for role in ("SOURCE", "TARGET")}
    return settings | changes | (NARROW if quick else {})


def _is_on_gpu(settings: Settings) -> bool:
    return choose_device(settings.get("MODEL.DEVICE", "auto")).type == "cuda"


def _compiles(settings: Settings) -> bool:
    return _is_on_gpu(settings) and BRIEF not in os.environ and can_compile_for(choose_device())


def step_counts(on_gpu: bool, quick: bool) -> tuple[int, int]:
    """Steps to warm up, and steps to time. On a GPU, the first use up the loader's lead."""
    if on_gpu and not quick and BRIEF in os.environ:
        return 3, 10
    return (1, 1) if quick else (60, 100) if on_gpu else (1, 4)


def timed(trainer: Trainer | SimpleTrainer, warm_up: int, steps: int, *arguments: int) -> float:
    marks = []

    def mark(trainer: Trainer) -> None:
        if trainer.iter + 1 in (warm_up, warm_up + steps):
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            marks.append(time.perf_counter())

    trainer.register_hooks([CallbackHook(after_step=mark)])
    trainer.train(*arguments)
    return (marks[1] - marks[0]) / steps


def step_seconds(settings: Settings, quick: bool, from_files: bool = False) -> float:
    counts = step_counts(_is_on_gpu(settings), quick)
    if from_files and not quick:  # however brief, it must not time batches that were waiting
        counts = (
            max(counts[0], 2 * loader_workers(config_from(settings), choose_device())),
            counts[1],
        )
    cfg = config_from(settings | {"SOLVER.MAX_ITER": sum(counts)})
    return timed((Trainer if from_files else _Preloaded)(cfg), *counts)
