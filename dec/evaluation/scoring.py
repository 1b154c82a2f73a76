"""Scoring a model, or a folder of predictions, on a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.evaluation import inference_context
from detectron2.utils import comm

from dec.classes import Classes
from dec.data.catalog import get_all_datasets
from dec.data.dataset import Dataset, Record
from dec.data.encodings import TRAIN_IDS
from dec.data.labels import LabelDecoder
from dec.data.media.images import read_picture
from dec.data.media.listing import find_files, pairing_key
from dec.data.survey import Survey, survey
from dec.device import predicting
from dec.division import Category
from dec.errors import DecError, indented
from dec.evaluation.evaluator import Scores, SegmentationEvaluator
from dec.evaluation.protocols import Protocol
from dec.modeling import Model
from dec.utils.console import track
from dec.utils.threads import threaded_map

_PREDICTIONS = replace(
    TRAIN_IDS,
    origin="a prediction for these classes",
    advice="Predictions hold class indices; give other classes with --model or --config-file.",
)


def validation_sets(cfg: CfgNode, classes: Classes | None = None) -> list[Survey]:
    """The checked datasets of DATASETS.TEST."""
    classes = classes or Classes.from_config(cfg)
    return [survey(dataset, classes).usable() for dataset in get_all_datasets(cfg.DATASETS.TEST)]


def evaluate_model(model: Model, validation: Survey, protocol: Protocol) -> Scores:
    """Score a model in float32. Every process takes a share of the images, and gets the result."""
    sizes = [protocol.resize] if protocol.resize else model.input_sizes
    evaluator = SegmentationEvaluator(
        validation.dataset,
        model.category,
        source_classes=model.cfg.MODEL.SOURCE_CLASSES,
        protocol=protocol,
        input_size="; ".join(dict.fromkeys(map(str, sizes))),
    )
    records = validation.records[comm.get_rank() :: comm.get_world_size()]
    loaded = threaded_map(lambda r: (r, read_picture(r["file_name"])), records, threads=1)
    with inference_context(model), predicting(model.device):
        for record, rgb in track(loaded, f"scoring {validation.dataset.name}", len(records)):
            image = torch.from_numpy(rgb).to(model.device).permute(2, 0, 1)
            evaluator.process([record], [{"sem_seg": model.predict(image, resize=protocol.resize)}])
    return evaluator.evaluate()["sem_seg"]


def score_predictions(
    dataset: Dataset,
    folder: Path,
    category: Category,
    protocol: Protocol,
    source_classes: Sequence[str] = (),
) -> Scores:
    """Score `<folder>/<name>.png` for each image of a dataset. A missing one is an error."""
    evaluator = SegmentationEvaluator(
        dataset, category, source_classes=source_classes, protocol=protocol
    )
    listing = dataset.listing(labelled=True)
    dataset.warn_of_gaps(len(listing.records), listing.left_out)
    paths = prediction_files(folder, [record["image_id"] for record in listing.records])
    decoder = prediction_decoder(category.labels)

    def compare(record: Record) -> np.ndarray:
        path = paths[record["image_id"]]
        return evaluator.compare(record, decoder.read(path), path)

    compared = threaded_map(compare, listing.records)
    for confusion in track(compared, f"scoring {dataset.name}", len(paths)):
        evaluator.add(confusion)
    scores = evaluator.evaluate()["sem_seg"]
    if scores["mIoU"] is None:
        raise DecError(f"Every label of {dataset.name} is all void, so there is nothing to score.")
    return scores


def prediction_files(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """The path of `<folder>/<name>.png` by name. A missing one is an error."""
    if not folder.is_dir():
        raise DecError(f"There is no folder of predictions {folder}.")
    paths = {pairing_key(name): path for name, path in find_files(folder, {".png"})}
    if missing := [f"{folder / name}.png" for name in names if pairing_key(name) not in paths]:
        raise DecError(f"{len(missing):,} prediction(s) are missing:{indented(missing, 5)}")
    return {name: paths[pairing_key(name)] for name in names}


def prediction_decoder(classes: Classes) -> LabelDecoder:
    return LabelDecoder(_PREDICTIONS, classes)
