"""Hooks that watch training and change nothing: the log and the evaluation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from detectron2.engine import HookBase
from detectron2.utils import comm
from detectron2.utils.events import JSONWriter

from dec.data.survey import Survey
from dec.errors import DecError
from dec.evaluation import evaluate_model
from dec.evaluation.protocols import Protocol
from dec.utils.console import Bar, say

METRICS_FILE = "metrics.json"
LOG_PERIOD = 20


class MetricsHook(HookBase):
    """Logs the losses, and stops at one that is not finite.

    Reading a loss waits for the GPU, so they are read several steps at a time.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unread: list[tuple[int, dict[str, torch.Tensor], list[str]]] = []

    def before_train(self) -> None:
        self._writers = [JSONWriter(str(self.path), LOG_PERIOD)] if comm.is_main_process() else []

    def after_step(self) -> None:
        batch = self.trainer.batch
        self._unread.append((batch.step, batch.metrics, batch.file_names))
        if (batch.step + 1) % LOG_PERIOD == 0 or batch.step + 1 == self.trainer.max_iter:
            self.read()
            rate = max(group["lr"] for group in self.trainer.optimizer.param_groups)
            self.trainer.storage.put_scalar("lr", rate, smoothing_hint=False)
            self._write()

    def after_train(self) -> None:
        self._write()
        for writer in self._writers:
            writer.close()

    def read(self) -> None:
        for step, metrics, file_names in self._unread:
            values = dict(zip(metrics, torch.stack(list(metrics.values())).tolist(), strict=True))
            for name, value in values.items():
                if not math.isfinite(value):
                    raise DecError(
                        f"Training stopped: {name} is {value} at step {step}, on "
                        f"{', '.join(file_names[:4])}. {self.trainer.divergence_remedy}"
                    )
            self.trainer.storage.put_scalars(**values)
        self._unread.clear()

    def _write(self) -> None:
        for writer in self._writers:
            writer.write()


class EvaluationHook(HookBase):
    """Scores the model every `period` steps, for the log alone: no score chooses a checkpoint.

    It first tries each set's largest image, so that evaluation cannot first fail hours in.
    """

    def __init__(self, validation: Sequence[Survey], protocol: Protocol, period: int) -> None:
        self.validation, self.protocol, self.period = validation, protocol, period

    def before_train(self) -> None:
        for found in self.validation:
            largest = found.records[found.sizes.prod(axis=1).argmax()]
            trial = replace(found, records=[largest] * comm.get_world_size())
            evaluate_model(self.trainer.result, trial, self.protocol)

    def after_step(self) -> None:
        done = self.trainer.iter + 1
        if not self.period or done % self.period or done == self.trainer.max_iter:
            return
        for found in self.validation:
            name = found.dataset.name
            miou = evaluate_model(self.trainer.result, found, self.protocol)["mIoU"]
            self.trainer.storage.put_scalar(f"{name}/mIoU", miou, smoothing_hint=False)
            say(f"step {done}: mIoU {miou:.1f} on {name}")


class ProgressHook(HookBase):
    def __init__(self, bar: Bar) -> None:
        self.bar = bar

    def after_step(self) -> None:
        self.bar.advance()
