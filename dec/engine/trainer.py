"""The one trainer. Source-only, supervised and adapted runs differ by config alone."""

import copy
import logging
import time
from collections.abc import Generator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase, TrainerBase
from detectron2.utils import comm

from dec.classes import Classes
from dec.data.color_alignment import LabAlignment
from dec.data.crops import SourceCrops, TargetCrops
from dec.data.loader import Crops, CropSource, Steps
from dec.data.masks import MaskCache
from dec.data.pool import source_pool, target_pool
from dec.device import choose_device, mixed_precision, tuned_convolutions
from dec.division import Category
from dec.engine.batch import Batch
from dec.engine.checkpoint import CHECKPOINT_FILE, CheckpointHook, load_checkpoint
from dec.engine.class_weights import class_weights
from dec.engine.compilation import compile_models, explaining_failed_compilation
from dec.engine.methods import (
    Method,
    SourceJitterHook,
    build_hook,
    has_live_teacher,
    hook_classes,
    method_classes,
    reads_target,
)
from dec.engine.monitors import LOG_PERIOD, METRICS_FILE, EvaluationHook, MetricsHook
from dec.engine.optimizer import build_optimizer, build_schedule
from dec.engine.passes import PassRunner
from dec.engine.processes import cache_shares, loader_workers, own_positions
from dec.engine.pseudo_labelling import labelling_hooks
from dec.engine.student import build_student
from dec.engine.teacher import EMAHook
from dec.engine.tensorboard import TensorBoardHook
from dec.engine.updates import Updater
from dec.errors import DecError
from dec.evaluation.protocols import get_protocol
from dec.evaluation.scoring import validation_sets
from dec.modeling import Segmenter
from dec.utils.memory import explaining_out_of_memory, keep_freed_memory, return_freed_memory
from dec.utils.randomness import generator

# Detectron2 logs the traceback of a failed step, which without a handler reaches the terminal.
logging.getLogger("detectron2.engine").addHandler(logging.NullHandler())

_LESS_MEMORY = (
    "SOLVER.MICRO_BATCH or INPUT.CROP.SIZE, for the ensemble or the source models under their DEC "
    "section."
)
_DEAD_WORKER = (
    "A loader worker died, most often for lack of memory. Lower "
    "DATALOADER.NUM_WORKERS or DATALOADER.CACHE_GB. The same command continues from what was saved."
)


class Trainer(TrainerBase):
    """Trains the config's segmenter, from the checkpoint in OUTPUT_DIR if there is one.

    Unlike Detectron2's trainers, it fetches a step's `batch` before the hooks run, so that they
    can add passes to it.
    """

    batch: Batch

    def __init__(self, cfg: CfgNode, masks: MaskCache | None = None) -> None:
        """With `masks`, the model learns from the source's category masks instead of its images."""
        super().__init__()
        self._started = time.monotonic()
        self.cfg, self.max_iter = cfg, cfg.SOLVER.MAX_ITER
        self.device = choose_device(cfg.MODEL.DEVICE)
        keep_freed_memory()

        self.sources = source_pool(cfg)
        self.target = target_pool(cfg) if reads_target(cfg) else None
        self.methods = [build_hook(method, cfg) for method in method_classes(cfg)]
        self.crop_sources = self._build_crop_sources(masks)
        self._steps = Steps(self.crop_sources, cfg.SEED, own_positions(cfg))
        self._class_weights = None
        if power := cfg.SOLVER.CLASS_WEIGHT_POWER:
            pixels = self.sources.probabilities @ self.sources.class_pixels
            lookup = Category.from_config(cfg).lookup
            self._class_weights = class_weights(pixels, power, lookup).to(self.device)

        self.model = build_student(cfg, self.device)
        names = Classes.from_config(cfg).names
        self.model.cfg.defrost()
        self.model.cfg.MODEL.SOURCE_CLASSES = [names[i] for i in self.sources.present_classes]
        self.model.cfg.MODEL.VALUE_RANGE = list((self.target or self.sources).value_range or ())
        self.teacher = None
        if cfg.SOLVER.EMA.KEEP_TEACHER or has_live_teacher(cfg):
            self.teacher = copy.deepcopy(self.model).requires_grad_(False).eval()
        if isinstance(self.model, Segmenter):
            compile_models(cfg, self.model, self.teacher)
        self.optimizer = build_optimizer(cfg, self.model)
        self.schedule = build_schedule(cfg, self.optimizer)
        self.updater = Updater(self.optimizer, self.device, cfg.SOLVER.AMP.ENABLED)
        self.passes = PassRunner(self)

        self._checkpoint = Path(cfg.OUTPUT_DIR, CHECKPOINT_FILE)
        self._metrics = MetricsHook(Path(cfg.OUTPUT_DIR, METRICS_FILE))
        self.register_hooks(self.build_hooks())
        self.earlier_seconds = 0.0  # that the steps in the checkpoint took
        if self._checkpoint.exists():
            self.load_state_dict(load_checkpoint(self._checkpoint))

    def _build_crop_sources(self, masks: MaskCache | None) -> dict[str, CropSource]:
        cfg, target = self.cfg, self.target
        source_bytes, target_bytes = cache_shares(
            cfg, self.sources, target if self.methods else None
        )
        lab = (
            LabAlignment(self.sources, target, cfg.SEED)
            if target and cfg.INPUT.SOURCE.LAB
            else None
        )
        roles: dict[str, CropSource] = {
            "source": SourceCrops(cfg, self.sources, masks, source_bytes, lab)
        }
        if target and self.methods:
            labels = MaskCache.in_stage(cfg.STAGE.LABELS) if cfg.STAGE.LABELS else None
            roles["target"] = crops = TargetCrops(cfg, target, target_bytes, labels)
            for method in self.methods:
                roles |= method.target_roles(crops) if isinstance(method, Method) else {}
        return roles

    def build_hooks(self) -> list[HookBase]:
        cfg = self.cfg
        jitter = [SourceJitterHook(cfg)] if cfg.INPUT.SOURCE.JITTER else []
        hooks = [*jitter, *labelling_hooks(cfg), *self.methods]
        if self.teacher is not None:
            hooks.append(EMAHook(cfg.SOLVER.EMA.DECAY))
        board = (
            [TensorBoardHook(Path(cfg.OUTPUT_DIR), LOG_PERIOD)] if comm.is_main_process() else []
        )
        protocol = get_protocol(cfg.TEST.PROTOCOL)
        return [
            *hooks,
            self._metrics,
            *(build_hook(hook, cfg) for hook in hook_classes(cfg)),
            *board,
            CheckpointHook(self._checkpoint, cfg.SOLVER.CHECKPOINT_PERIOD),
            EvaluationHook(validation_sets(cfg), protocol, cfg.TEST.EVAL_PERIOD),
        ]

    @property
    def result(self) -> Segmenter:
        """The model that is scored and kept."""
        return self.teacher if self.teacher and self.cfg.SOLVER.EMA.KEEP_TEACHER else self.model

    def autocast(self) -> AbstractContextManager[object]:
        return mixed_precision(self.device, self.cfg.SOLVER.AMP.ENABLED)

    def load(self, steps: range) -> Generator[dict[str, Crops], None, None]:
        """Each step's crops by role, on the device."""
        return self._steps.load(steps, loader_workers(self.cfg, self.device), self.device)

    def train(self) -> Segmenter:
        """Take the remaining steps, and return the result."""
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        self._crops = self.load(range(self.start_iter, self.max_iter))
        try:
            with (
                explaining_out_of_memory(self._memory_remedy),
                explaining_failed_compilation(),
                tuned_convolutions(self.cfg.CUDNN_BENCHMARK),
            ):
                super().train(self.start_iter, self.max_iter)
        except RuntimeError as error:
            if not str(error).startswith("DataLoader worker"):  # raised wherever the step is
                raise
            raise DecError(_DEAD_WORKER) from None
        finally:
            self._crops.close()
            return_freed_memory()
        self.check_finite()
        return self.result

    def _memory_remedy(self) -> str:
        first = "Set SOLVER.CHECKPOINT_ACTIVATIONS True; if that is not enough, lower"
        return f"{'Lower' if self.passes.checkpoints else first} {_LESS_MEMORY}"

    def before_step(self) -> None:
        seed = self.cfg.SEED
        crops, positions = dict(next(self._crops)), self._steps.positions
        source, target = crops.pop("source"), crops.pop("target", None)
        self.batch = Batch(seed, self.iter, positions, source, target, crops)
        if self._class_weights is not None:
            # True labels alone: on pseudo-labels, the bias would feed on itself.
            self.batch.passes["source"].weights = self._class_weights[source.labels.int()]
        torch.manual_seed(generator(seed, "hooks", self.iter, comm.get_rank()).integers(2**63))
        super().before_step()

    def run_step(self) -> None:
        """A backward pass for each of the batch's passes, which bounds memory; then one update."""
        self.batch.metrics |= self.passes.run(self.batch)
        self.updater.step()
        self.schedule.step()

    def check_finite(self) -> None:
        """Fail if a loss so far, or a weight, is not finite."""
        self._metrics.read()
        for name, parameter in self.model.named_parameters():
            if not parameter.isfinite().all():
                raise DecError(f"Training stopped: {name} is not finite. {self.divergence_remedy}")

    @property
    def divergence_remedy(self) -> str:
        overflows = ", or SOLVER.AMP.ENABLED False: this GPU's float16 ends at 65,504"
        return f"Try a lower SOLVER.BASE_LR{overflows if self.updater.scaler.is_enabled() else ''}."

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.iter + 1,
            "seed": self.cfg.SEED,  # with the step, it is the whole random state
            "seconds": self.earlier_seconds + time.monotonic() - self._started,
            "trainer": super().state_dict(),
            "scaler": self.updater.state_dict(),
            **{name: part.state_dict() for name, part in self._stateful_parts().items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state["trainer"])
        for name, part in self._stateful_parts().items():
            part.load_state_dict(state[name])
        self.updater.load_state_dict(state.get("scaler", {}))
        self.start_iter, self.earlier_seconds = state["step"], state["seconds"]

    def _stateful_parts(self) -> dict[str, Any]:
        parts = {"student": self.model, "optimizer": self.optimizer, "schedule": self.schedule}
        return parts if self.teacher is None else parts | {"teacher": self.teacher}
