"""Rows on loading and scoring, on one core, against Detectron2's own classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import torch
from detectron2.data import DatasetCatalog, DatasetMapper, MetadataCatalog
from detectron2.data import transforms as T
from detectron2.evaluation import SemSegEvaluator

from benchmarks.measuring import Measurement, at_sizes, seconds
from benchmarks.samples import write_samples
from dec.classes import CITYSCAPES
from dec.config import config_from
from dec.data import get_datasets, read_label
from dec.data.crops import SourceCrops
from dec.data.pool import source_pool
from dec.evaluation import SegmentationEvaluator
from dec.geometry import Size

_SCALES = [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]  # those of Detectron2's DeepLab configs


def loading(folder: Path, quick: bool, cached: bool = False) -> Measurement:
    """A training sample: decoding, scale jitter, a crop of half the size, and a flip."""

    def times(size: Size) -> tuple[float, float]:
        name, count = write_samples(folder / str(size), size, 4), 4 if quick else 48
        crop = size[0] // 2, size[1] // 2
        settings = {"DATASETS.TRAIN": [name], "INPUT.CROP.SIZE": crop}
        cfg = config_from(settings | {"INPUT.SOURCE.SCALES": _SCALES})
        ours = SourceCrops(cfg, source_pool(cfg), cached=1e9 * cached)
        sides = [round(size[0] * scale) for scale in _SCALES]
        augmentations = [
            T.ResizeShortestEdge(sides, 4 * size[1], "choice"),
            T.RandomCrop("absolute", crop),
            T.RandomFlip(),
        ]
        stock = DatasetMapper(True, augmentations=augmentations, image_format="RGB")
        records = DatasetCatalog.get(name)

        def run_stock() -> None:
            np.random.seed(0)
            for index in range(count):
                stock(records[index % len(records)])

        def run_ours() -> None:
            for index in range(count):
                ours(np.random.default_rng(index))

        return seconds(run_stock) / count, seconds(run_ours) / count

    with one_core():
        return at_sizes(times, _sizes(quick))


def scoring(folder: Path, quick: bool) -> Measurement:
    """One prediction, from K x H x W scores and a label file to the confusion matrix."""

    def times(size: Size) -> tuple[float, float]:
        name = write_samples(folder / str(size), size, 2)
        ours = SegmentationEvaluator(get_datasets(name)[0])
        MetadataCatalog.get(name).stuff_classes = list(CITYSCAPES.names)
        stock = SemSegEvaluator(name, distributed=False)
        stock.reset()
        record, other = DatasetCatalog.get(name)
        scores = torch.rand(19, *size).scatter_(
            0, torch.from_numpy(read_label(other)).long()[None], 2
        )
        arguments = [record], [{"sem_seg": scores}]
        with mock.patch.object(np, "int", int, create=True):  # which Detectron2 0.6 still uses
            return seconds(lambda: stock.process(*arguments)), seconds(
                lambda: ours.process(*arguments)
            )

    with one_core():
        return at_sizes(times, _sizes(quick))


def _sizes(quick: bool) -> list[Size]:
    return [(64, 128)] if quick else [(512, 1024), (1024, 2048)]


@contextmanager
def one_core() -> Iterator[None]:
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])
