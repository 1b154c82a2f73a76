"""Curves and previews for TensorBoard."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.engine import HookBase

from dec.classes import Classes
from dec.data.media.drawing import tile
from dec.engine.batch import Pass
from dec.geometry import Resize, resize

EVENT_FILES = "events.out.tfevents.*.dec"  # the suffix tells ours from any others in the folder
_PREVIEWS = 10  # in a stage, besides that of the first step
_CROPS = 2  # in a preview
_LARGEST = Resize((384, 384))


class TensorBoardHook(HookBase):
    """Writes the logged scalars every `period` steps, and now and then what the passes see.

    TensorBoard's own writer has a thread, which prints a traceback when the disk is full.
    """

    def __init__(self, folder: Path, period: int) -> None:
        self.path, self.period = folder / EVENT_FILES.replace("*", str(time.time_ns())), period
        self._written = -1  # the last step whose scalars are in the file

    def after_step(self) -> None:
        from torch.utils.tensorboard import summary  # slow to import

        trainer, done = self.trainer, self.trainer.iter + 1
        between = self.period * max(trainer.max_iter // (_PREVIEWS * self.period), 1)
        if done == 1 or done % between == 0:
            passes = dict(trainer.batch.passes)
            if hasattr(trainer.batch, "pseudo"):
                passes["pseudo-labels"] = trainer.batch.pseudo
            for name, item in passes.items():
                sheet = _preview(item, trainer.model.category.labels, not trainer.model.is_fuser)
                self._write(summary.image(name, sheet, dataformats="HWC"), trainer.iter)
        if done % self.period == 0 or done == trainer.max_iter:
            scalars = trainer.storage.latest_with_smoothing_hint(self.period)
            for name, (value, step) in scalars.items():
                if step > self._written:
                    self._write(summary.scalar(name, value), step)
            self._written = trainer.iter

    def _write(self, content: Any, step: int) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        events = [Event(wall_time=time.time(), step=step, summary=content)]
        if not self.path.exists():
            # After a restart, the steps since the checkpoint come again, and replace the old ones.
            start = Event(step=self.trainer.start_iter, session_log={"status": SessionLog.START})
            events[:0] = [Event(file_version="brain.Event:2"), start]
        with self.path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())


def _preview(item: Pass, labels: Classes, has_images: bool) -> np.ndarray:
    """H x W x 3: a row for each of the first crops, with its image and its labels."""
    whole = item.labels.shape[1], item.labels.shape[2]
    size = min(whole, _LARGEST(whole))
    rows = []
    for index, label in enumerate(item.labels[:_CROPS]):
        row = [labels.paint(resize(label.byte().cpu().numpy(), size, nearest=True))]
        if has_images:
            image = item.images[index].clamp(0, 255).byte().permute(1, 2, 0).contiguous()
            row.insert(0, resize(image.cpu().numpy(), size))
        rows.append(row)
    return tile(rows, [], width=size[1])
