"""Curves and previews for TensorBoard."""

from pathlib import Path
from typing import Any

import numpy as np
from detectron2.engine import HookBase
from detectron2.utils.events import TensorboardXWriter

from dec.classes import Classes
from dec.data.media.drawing import tile
from dec.engine.batch import Pass
from dec.geometry import Resize, resize

EVENT_FILES = "events.out.tfevents.*.dec"  # the suffix tells ours from any others in the folder
_PREVIEWS = 10  # in a stage, besides that of the first step
_CROPS = 2  # in a preview
_LARGEST = Resize((384, 384))


class TensorBoardHook(HookBase):
    """Writes the logged scalars every `period` steps, and now and then what the passes see."""

    def __init__(self, folder: Path, period: int) -> None:
        self.folder, self.period = folder, period
        self._writer: Any = None

    def after_step(self) -> None:
        trainer, done = self.trainer, self.trainer.iter + 1
        if self._writer is None:  # only now: it has a thread, and loader workers have forked
            # After a restart, the steps since the checkpoint come again, and replace the old ones.
            options = {"filename_suffix": ".dec", "purge_step": trainer.start_iter}
            self._writer = TensorboardXWriter(str(self.folder), self.period, **options)
        between = self.period * max(trainer.max_iter // (_PREVIEWS * self.period), 1)
        if is_preview := done == 1 or done % between == 0:
            for name, item in {
                **trainer.batch.passes,
                "pseudo-labels": trainer.batch.labelled_target,
            }.items():
                if item:
                    sheet = _preview(
                        item, trainer.model.category.labels, not trainer.model.is_fuser
                    )
                    trainer.storage.put_image(name, sheet.transpose(2, 0, 1))
        if is_preview or done % self.period == 0 or done == trainer.max_iter:
            self._writer.write()

    def after_train(self) -> None:
        if self._writer is not None:
            self._writer.close()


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
