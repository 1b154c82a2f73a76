"""For users' own Detectron2 code: the catalog's files hold raw ids, which these decode."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from detectron2.data import MetadataCatalog
from detectron2.data import transforms as T

from dec.classes import CITYSCAPES, MAX_CLASSES, Classes
from dec.data.catalog import get_datasets
from dec.data.encodings import TRAIN_IDS
from dec.data.labels import LabelDecoder
from dec.data.records import Record, read_record_image


def read_label(record: Record, classes: Classes | None = None) -> np.ndarray:
    """The H x W class indices of a record from `DatasetCatalog`, with 255 for ignore.

    One of our records is decoded to `classes`, by default Cityscapes'. Detectron2's standard record
    holds class indices already.
    """
    if name := record.get("dataset"):
        [dataset] = MetadataCatalog.get(name).get("dec_datasets") or get_datasets(name)
        decoder = dataset.decoder(classes or CITYSCAPES)
    else:
        decoder = _standard_decoder(classes)
    return decoder.read(str(record["sem_seg_file_name"]), str(record["file_name"]))


@cache
def _standard_decoder(classes: Classes | None) -> LabelDecoder:
    advice = "A standard record's label holds class indices, and 255."
    encoding = replace(TRAIN_IDS, drawn_on="upright", advice=advice)
    return LabelDecoder(encoding, classes or Classes.named(range(MAX_CLASSES)))


class SegmentationMapper:
    """Stands in for Detectron2's `DatasetMapper`, which would read palette ids as grey levels."""

    def __init__(
        self, augmentations: Sequence[T.Augmentation] = (), classes: Classes | None = None
    ) -> None:
        self.augmentations, self.classes = T.AugmentationList(augmentations), classes

    def __call__(self, record: Record) -> dict[str, Any]:
        """Add "image" (3 x H x W RGB bytes), "sem_seg" (H x W) and the original size."""
        image = read_record_image(record)
        label = read_label(record, self.classes) if "sem_seg_file_name" in record else None
        sample = T.AugInput(image, sem_seg=label)
        self.augmentations(sample)
        mapped = record | {"height": image.shape[0], "width": image.shape[1]}
        mapped["image"] = torch.from_numpy(sample.image.transpose(2, 0, 1).copy())
        if label is not None:
            mapped["sem_seg"] = torch.from_numpy(sample.sem_seg.astype(np.int64))
        return mapped
