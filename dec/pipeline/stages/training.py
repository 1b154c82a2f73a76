"""The stage that trains a network."""

import gc
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine.hooks import CallbackHook

from dec.config import Settings, config_from, is_under, settings_of
from dec.config.nodes import changed
from dec.data.masks import BlankMasks
from dec.data.pool import Pool, source_pool
from dec.device import choose_device
from dec.engine import Trainer
from dec.engine.checkpoint import CHECKPOINT_FILE
from dec.engine.compilation import should_compile
from dec.engine.methods import (
    build_hook,
    has_live_teacher,
    hook_classes,
    method_classes,
    needs_pseudo_labels,
)
from dec.engine.monitors import ProgressHook
from dec.engine.processes import own_positions
from dec.engine.student import build_student
from dec.errors import DecError
from dec.modeling import Segmenter
from dec.modeling.averaging import average_weights
from dec.modeling.fusers import division_of
from dec.pipeline.stages.base import Pace, StageKind, model_bytes, seconds_to_predict
from dec.registries import STAGE_REGISTRY
from dec.utils.console import progress

_TIMED_STEPS, _WARM_STEPS = 14, 3


@STAGE_REGISTRY.register()
class Train(StageKind):
    def check(self) -> None:
        cfg = self._without_inputs()
        for hook in [*method_classes(cfg), *hook_classes(cfg)]:
            build_hook(hook, cfg)
        own_positions(cfg)
        model = build_student(cfg, torch.device("cpu"))
        if model.is_fuser != bool(self.cfg.STAGE.MASKS):
            raise DecError("An EnsembleModel, and no other, trains on the masks in STAGE.MASKS.")
        if not isinstance(model, Segmenter) and (
            not cfg.ADAPTATION.METHODS or needs_pseudo_labels(cfg)
        ):
            raise DecError(f"A {type(model).__name__} is no segmenter, and needs its own method.")

    def trial_run(self) -> None:
        """One step and one evaluation: a lack of memory or a compiler must not show days in."""
        compiles = should_compile(self.cfg, choose_device(self.cfg.MODEL.DEVICE))
        short = {"SOLVER.MAX_ITER": 1, "DATALOADER.NUM_WORKERS": 0}
        with self._trial(short | {"SOLVER.COMPILE": "always" if compiles else "never"}) as trainer:
            trainer.train()

    def pace(self) -> Pace:
        started, ends = time.monotonic(), list[float]()
        with self._trial({"SOLVER.MAX_ITER": _TIMED_STEPS, "DATASETS.TEST": []}) as trainer:

            def note_time(_: Trainer) -> None:
                next(reversed(trainer.batch.metrics.values())).item()  # it waits for a GPU
                ends.append(time.monotonic())

            trainer.register_hooks([CallbackHook(after_step=note_time)])
            model = trainer.train().eval()
            step = float(np.mean(np.diff(ends)[_WARM_STEPS:]))
            start = time.monotonic() - started - _TIMED_STEPS * step
            frame = seconds_to_predict(model, trainer.target or trainer.sources, self.cfg.TEST.AMP)
            return Pace(2 * start, step, frame)  # with its trial run

    @contextmanager
    def _trial(self, settings: Settings) -> Iterator[Trainer]:
        cfg = changed(self._without_inputs(), {"SOLVER.COMPILE": "never"} | settings)
        with tempfile.TemporaryDirectory() as cfg.OUTPUT_DIR:
            masks = None
            if self.cfg.STAGE.MASKS:
                masks = BlankMasks(Path(), len(division_of(cfg).categories), source_pool(cfg).sizes)
            yield Trainer(cfg, masks)
        gc.collect()
        torch.cuda.empty_cache()

    def work(self, sources: Pool) -> float:
        cfg = self.cfg
        passes = 1 + len(cfg.ADAPTATION.METHODS) - cfg.ADAPTATION.DACS.REPLACE_SOURCE
        forwards = 3 * passes + has_live_teacher(cfg)  # a backward pass costs two
        return (
            cfg.SOLVER.MAX_ITER * cfg.SOLVER.IMS_PER_BATCH * np.prod(cfg.INPUT.CROP.SIZE) * forwards
        )

    def disk(self, images: int) -> tuple[int, int]:
        size, solver = model_bytes(self.cfg), self.cfg.SOLVER
        has_teacher = has_live_teacher(self.cfg) or solver.EMA.KEEP_TEACHER
        checkpoint = size * (2 + has_teacher + (solver.OPTIMIZER != "SGD"))
        return size, 2 * checkpoint  # the old one stays until the new one is whole

    def run(self, title: str) -> None:
        trainer = Trainer(self.cfg, self._cached_masks() if self.cfg.STAGE.MASKS else None)
        self.earlier_seconds = trainer.earlier_seconds
        with progress(
            title, trainer.max_iter, trainer.start_iter, self.work(trainer.sources)
        ) as bar:
            trainer.register_hooks([ProgressHook(bar)])
            model = trainer.train()
        if share := self.cfg.SOLVER.START_SHARE:
            average_weights(model, build_student(self.cfg, trainer.device), share)
        self._save(model)

    def clean_up(self) -> None:
        (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)

    def _without_inputs(self) -> CfgNode:
        """The config without the stages that it reads, which have not run yet."""
        settings = settings_of(self.cfg)
        return config_from({k: v for k, v in settings.items() if not is_under(k, "STAGE")})
