"""Intersection over union, by the official Cityscapes rule."""

import math
from collections import OrderedDict
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

import numpy as np
from detectron2.evaluation import DatasetEvaluator

from dec.classes import CITYSCAPES
from dec.data.catalog import get_datasets
from dec.data.dataset import Dataset
from dec.data.own_classes import own_classes
from dec.data.records import Record, refuse_changed
from dec.distributed import gather
from dec.division import Category
from dec.errors import DecError
from dec.evaluation.cityscapes import official_means, weighted_hits
from dec.evaluation.protocols import PROTOCOLS, SYNTHIA_13, SYNTHIA_16, Protocol
from dec.evaluation.scored_images import class_counts, class_ious
from dec.modeling.base import best_class

Scores = dict[str, Any]  # "mIoU", other means, "IoU" by class, and "protocol"


class SegmentationEvaluator(DatasetEvaluator):
    """Adds up one confusion matrix over a dataset, at the labels' resolution.

    A class that is neither in the truth nor predicted is left out of the means. One that is only
    predicted counts as 0.
    """

    def __init__(
        self,
        dataset: Dataset | str,
        category: Category | None = None,
        *,
        source_classes: Sequence[str] = (),
        protocol: Protocol = PROTOCOLS["official"],
        input_size: str = "not known",
    ) -> None:
        """
        Args:
            category: what the model predicts; by default, the dataset's classes or Cityscapes'.
            source_classes: the classes that the model could learn, for "mIoU-source".
            input_size: how the images were resized, for the record.
        """
        self.dataset = get_datasets(dataset)[0] if isinstance(dataset, str) else dataset
        if not category:
            is_named = not self.dataset.encoding.is_class_indices
            category = Category.of(own_classes([self.dataset]) if is_named else CITYSCAPES, [], "")
        self.category = category
        self.decoder = self.dataset.decoder(self.category.classes)
        self.source_classes, self.protocol, self.input_size = source_classes, protocol, input_size
        merged = [set(self.category.lookup[list(m)].tolist()) for m in self.decoder.merged]
        # The sets of labels that are scored as one class, and their names.
        self.groups, names = (
            _partition(len(self.category.labels), merged),
            self.category.labels.names,
        )
        self.titles = [" + ".join(names[label] for label in sorted(g)) for g in self.groups]
        is_whole = self.category.labels.names == CITYSCAPES.names and not protocol.only
        self.is_cityscapes = (
            is_whole and self.dataset.name.startswith("cityscapes_") and self.dataset.is_public
        )
        self.reset()

    def reset(self) -> None:
        self.confusion = np.zeros((256, 256), np.int64)  # true class x predicted label
        self.images = 0
        self._instances: list[np.ndarray | None] = []

    def process(self, inputs: list[Record], outputs: list[dict[str, Any]]) -> None:
        """An output's "sem_seg" is K x H x W scores or an H x W mask, of the label's size."""
        for record, output in zip(inputs, outputs, strict=True):
            predicted = output["sem_seg"]
            mask = best_class(predicted, predicted.shape[1:]) if predicted.ndim == 3 else predicted
            self.add(self.compare(record, mask.byte().cpu().numpy(), "The prediction"))

    def compare(self, record: Record, mask: np.ndarray, what: str) -> np.ndarray:
        """The 256 x 256 confusion of one H x W mask with its record's label. Thread-safe."""
        path = self.dataset.label_of(record)
        truth = self.decoder.read(path, record["file_name"])
        refuse_changed(record)
        if truth.shape != mask.shape:
            raise DecError(
                f"{what} has the size {mask.shape[1]} x {mask.shape[0]}, but its label {path} "
                f"{truth.shape[1]} x {truth.shape[0]}."
            )
        if self.is_cityscapes:
            self._instances.append(weighted_hits(path, mask))
        pairs = (truth.astype(np.uint16) << 8 | mask).ravel()
        # Masks are long runs of one value, and counting runs is several times faster.
        ends = np.append(np.flatnonzero(pairs[1:] != pairs[:-1]), pairs.size - 1)
        counts = np.bincount(pairs[ends], np.diff(ends, prepend=-1), minlength=256 * 256)
        return counts.astype(np.int64).reshape(256, 256)

    def add(self, confusion: np.ndarray) -> None:
        self.confusion += confusion
        self.images += 1

    def evaluate(self) -> dict[str, dict[str, float]]:
        """Under "sem_seg", the keys of Detectron2's evaluators, in percent. Absent is NaN."""
        scores, matrix = self.scores(), self.by_class(np.sum(gather(self.confusion), axis=0))
        with np.errstate(invalid="ignore"):
            pixels, iou = matrix.sum(axis=1), np.array(list(scores["IoU"].values()), float)
            accuracy = 100 * matrix.diagonal() / pixels
            flat = {key: x for key, x in scores.items() if not isinstance(x, dict)}
            flat["fwIoU"] = np.nansum(iou * pixels) / pixels.sum()
            flat |= {f"IoU-{name}": x for name, x in zip(self.titles, iou, strict=True)}
            flat["mACC"] = np.nansum(accuracy) / np.count_nonzero(pixels)
            flat["pACC"] = 100 * matrix.trace() / pixels.sum()
            flat |= {f"ACC-{name}": x for name, x in zip(self.titles, accuracy, strict=True)}
        if "IoU_sup" in flat:  # Detectron2's name for the mean on Cityscapes
            flat["IoU"] = flat["mIoU"]
        return OrderedDict(
            sem_seg={key: math.nan if x is None else float(x) for key, x in flat.items()}
        )

    def scores(self) -> Scores:
        """The scores as results.json has them, in percent. An absent class's IoU is None."""
        confusions, counts = zip(*gather((self.confusion, self.images)), strict=True)
        groups, matrix = self.groups, self.by_class(np.sum(confusions, axis=0))
        iou = [None if math.isnan(x) else x for x in class_ious(class_counts(matrix)).tolist()]

        def mean(names: Sequence[str]) -> float | None:
            values = [x for x in compress(iou, self.are_among(names)) if x is not None]
            return float(np.mean(values)) if values else None

        scores: Scores = {"mIoU": mean(self.protocol.only)}
        if self.source_classes:
            scores["mIoU-source"] = mean(self.source_classes)
        if self._gives_synthia_means():
            scores |= {"mIoU-16": mean(SYNTHIA_16), "mIoU-13": mean(SYNTHIA_13)}
        if self.is_cityscapes:
            scores |= official_means(matrix, [x for each in gather(self._instances) for x in each])
        scores["IoU"] = dict(zip(self.titles, iou, strict=True))
        scores["protocol"] = {
            "name": self.protocol.name,
            "subset": self.dataset.subset,
            "images": sum(counts),
            "mapping": self.dataset.encoding.name,
            "input": self.input_size,
            "classes": len(self.protocol.only or groups),
        }
        return scores

    def by_class(self, confusion: np.ndarray) -> np.ndarray:
        """A 256 x 256 confusion as C x (C + 1) pixel counts over the scored classes.

        Rows are the truth. The last column has the pixels that were predicted as no class.
        """
        count = len(self.groups)
        group_of = np.full(256, count)
        for index, group in enumerate(self.groups):
            group_of[list(group)] = index
        classes = self.category.classes
        scored = [classes.index(x, "The protocol") for x in self.protocol.only or classes.names]
        matrix = np.zeros((count, count + 1), np.int64)
        rows = group_of[self.category.lookup[scored]]
        np.add.at(matrix, (rows[:, None], group_of), confusion[scored])
        return matrix

    def are_among(self, names: Sequence[str]) -> np.ndarray:
        """For each scored class, whether it is one of these. With no names, all are."""
        indices = [self.category.classes.index(name, "The protocol") for name in names]
        labels = set(self.category.lookup[indices].tolist())
        return np.array([not names or bool(labels & group) for group in self.groups])

    def _gives_synthia_means(self) -> bool:
        if self.protocol.synthia_means:
            return True
        like_synthia = bool(self.source_classes) and set(self.source_classes) <= set(SYNTHIA_16)
        return like_synthia and self.category.labels.names == CITYSCAPES.names


def _partition(count: int, merged: Collection[set[int]]) -> list[set[int]]:
    """The labels in groups, such that each set in `merged` lies within one group."""
    groups = [{label} for label in range(count)]
    for members in merged:
        joined = set().union(*(group for group in groups if group & members))
        groups = [group for group in groups if not group & members] + [joined]
    return sorted(groups, key=min)
