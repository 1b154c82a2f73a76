"""Curves and previews for TensorBoard."""

from functools import cached_property
from pathlib import Path

import numpy as np
from detectron2.engine import HookBase
from detectron2.utils.events import TensorboardXWriter

from dec.classes import Classes
from dec.data.pictures import tile
from dec.engine.batch import Pass
from dec.geometry import Resize, resize

_SUFFIX = ".dec"  # tells our event files from any others in the folder
EVENT_FILES = f"events.out.tfevents.*{_SUFFIX}"
_PREVIEWS = 10  # in a stage, besides that of the first step
_CROPS = 2  # in a preview
_LARGEST = Resize((384, 384))


class TensorBoardHook(HookBase):
    """Writes the logged scalars every `period` steps, and now and then what the passes see."""

    def __init__(self, folder: Path, period: int) -> None:
        self.folder, self.period = folder, period

    def after_step(self) -> None:
        trainer, done = self.trainer, self.trainer.iter + 1
        between = self.period * max(trainer.max_iter // (_PREVIEWS * self.period), 1)
        if done == 1 or done % between == 0:
            passes = dict(trainer.batch.passes)
            if hasattr(trainer.batch, "pseudo"):
                passes["pseudo-labels"] = trainer.batch.pseudo
            for name, item in passes.items():
                sheet = _preview(item, trainer.model.category.labels, not trainer.model.is_fuser)
                trainer.storage.put_image(name, sheet.transpose(2, 0, 1))
        if done == 1 or done % self.period == 0 or done == trainer.max_iter:
            self._writer.write()

    def after_train(self) -> None:
        if "_writer" in vars(self):
            self._writer.close()
            del self._writer

    @cached_property
    def _writer(self) -> TensorboardXWriter:
        """Made after the first step, as it starts a thread, and loader workers fork before."""
        # After a restart, the steps since the checkpoint come again, and replace the old ones.
        return TensorboardXWriter(
            str(self.folder),
            self.period,
            filename_suffix=_SUFFIX,
            purge_step=self.trainer.start_iter,
        )


def _preview(item: Pass, labels: Classes, has_pictures: bool) -> np.ndarray:
    """H x W x 3: a row for each of the first crops, with its picture and its labels."""
    whole = item.labels.shape[1], item.labels.shape[2]
    size = min(whole, _LARGEST(whole))
    rows = []
    for index, label in enumerate(item.labels[:_CROPS]):
        row = [labels.paint(resize(label.byte().cpu().numpy(), size, nearest=True))]
        if has_pictures:
            image = item.images[index].clamp(0, 255).byte().permute(1, 2, 0).contiguous()
            row.insert(0, resize(image.cpu().numpy(), size))
        rows.append(row)
    return tile(rows, [], width=size[1])
