"""Several datasets as one weighted pool of training images."""

from collections.abc import Sequence

import numpy as np
from detectron2.config import CfgNode
from detectron2.data.common import DatasetFromList

from dec.classes import Classes
from dec.data.catalog import get_datasets
from dec.data.dataset import Dataset
from dec.data.records import Record, read_record_image, refuse_changed
from dec.data.survey import Survey, survey
from dec.errors import DecError
from dec.utils.hashing import digest


class Pool:
    """The images of several datasets, each with its probability of being drawn.

    Records are packed into one buffer, which forked loader workers share instead of copying.
    """

    def __init__(
        self,
        groups: Sequence[Sequence[Survey]],
        weights: Sequence[float] = (),
        labelled: Sequence[Survey] = (),
        labelled_share: float = 0,
    ) -> None:
        """`groups` has the datasets of each name. Without `weights`, all images are as likely.

        The target's `labelled` images come last, and have their share of the draws between them.
        """
        counts = [_count(group) for group in groups]
        shares, self.first_labelled = np.array(weights or counts, np.float64), sum(counts)
        shares /= shares.sum()
        if labelled:
            groups, counts = [*groups, labelled], [*counts, _count(labelled)]
            shares = np.append(shares * (1 - labelled_share), labelled_share)
        surveys = [part for group in groups for part in group]
        self.datasets = [part.dataset for part in surveys]
        # A model keeps the target's range, even if its labelled images have been mapped to bytes.
        ranges = [x.value_range or x.dataset.value_range for x in labelled]
        self.value_range = next(filter(None, [*ranges, *(x.value_range for x in surveys)]), None)
        self.decoders = [part.decoder for part in surveys]
        self.records = DatasetFromList([r for part in surveys for r in part.records], copy=False)
        self.owners = np.repeat(np.arange(len(surveys)), [len(part.records) for part in surveys])
        self.sizes = np.concatenate([part.sizes for part in surveys])
        self.class_pixels = np.concatenate([part.class_pixels for part in surveys])
        self.fingerprint = digest([[part.fingerprint for part in group] for group in groups])
        self.probabilities = np.repeat(shares / counts, counts)

    def __len__(self) -> int:
        return len(self.owners)

    def read_image(self, index: int, window: tuple[slice, slice] | None = None) -> np.ndarray:
        """H x W x 3 RGB bytes."""
        return read_record_image(self.records[index], window)

    def read_label(self, index: int) -> np.ndarray:
        """H x W class indices."""
        record: Record = self.records[index]
        decoder = self.decoders[self.owners[index]]
        assert decoder is not None, "a target has no labels"
        label = decoder.read(record["sem_seg_file_name"], record["file_name"])
        refuse_changed(record)
        return label

    @property
    def present_classes(self) -> list[int]:
        """Of the sources alone, so that a mean over them is the same with labels and without."""
        return np.flatnonzero(self.class_pixels[: self.first_labelled].any(axis=0)).tolist()


def source_pool(cfg: CfgNode, *, warn: bool = False) -> Pool:
    """The pool of DATASETS.TRAIN and LABELLED. With `warn`, say which files go unused."""
    names, weights, share = (
        cfg.DATASETS.TRAIN,
        cfg.DATASETS.TRAIN_WEIGHTS,
        cfg.DATASETS.LABELLED_SHARE,
    )
    held_out = set(cfg.DATASETS.HELD_OUT)
    labelled = [x.without(held_out) for x in labelled_surveys(cfg, warn=warn)]
    if labelled and not _count(labelled):
        raise DecError("DATASETS.HELD_OUT leaves none of the labelled images to train on.")
    if labelled and share == 1:
        return Pool([], (), labelled, share)
    if not names:
        raise DecError("There is no source. Give --source, or set DATASETS.TRAIN.")
    if weights and len(weights) != len(names):
        raise DecError(
            f"DATASETS.TRAIN_WEIGHTS has {len(weights)} weights for {len(names)} source(s)."
        )
    sources = [_surveys(name, cfg, Classes.from_config(cfg), warn) for name in names]
    return Pool(sources, weights, labelled, share)


def source_names(cfg: CfgNode) -> Sequence[str]:
    """Those that are read."""
    return () if cfg.DATASETS.LABELLED and cfg.DATASETS.LABELLED_SHARE == 1 else cfg.DATASETS.TRAIN


def labelled_surveys(cfg: CfgNode, *, warn: bool = False) -> list[Survey]:
    """The checked datasets of DATASETS.LABELLED."""
    classes = Classes.from_config(cfg)
    return [x for name in cfg.DATASETS.LABELLED for x in _surveys(name, cfg, classes, warn)]


def target_pool(cfg: CfgNode, *, warn: bool = False) -> Pool:
    """The pool of DATASETS.TARGET. Its labels, if it has any, are not even listed."""
    if not cfg.DATASETS.TARGET:
        raise DecError("There is no target to adapt to. Give --target, or set DATASETS.TARGET.")
    return Pool([_surveys(name, cfg, None, warn) for name in cfg.DATASETS.TARGET])


def _count(surveys: Sequence[Survey]) -> int:
    return sum(len(found.records) for found in surveys)


def training_survey(dataset: Dataset, classes: Classes | None, warn: bool = False) -> Survey:
    """Fails unless the dataset can be trained on."""
    if classes and (merged := dataset.decoder(classes).merged):
        members = ", ".join(classes.names[member] for member in merged[0])
        raise DecError(
            f"{dataset.encoding.origin} gives one value several classes ({members}). That "
            "suits a validation set, but a source must say which class each pixel is."
        )
    found = survey(dataset, classes).usable()
    if warn:
        found.warn()
    return found


def _surveys(name: str, cfg: CfgNode, classes: Classes | None, warn: bool) -> list[Survey]:
    return [
        training_survey(x, classes, warn) for x in get_datasets(name, cfg.DATASETS.FRAME_STRIDE)
    ]
