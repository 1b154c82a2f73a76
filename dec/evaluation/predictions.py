"""Scoring a folder of predicted masks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dec.classes import IGNORE, Classes
from dec.data.dataset import Dataset
from dec.data.encodings import TRAIN_IDS, Encoding, Meaning
from dec.data.labels import LabelDecoder
from dec.data.media.listing import find_files, pairing_key
from dec.data.media.provenance import read_facts
from dec.data.own_classes import own_classes
from dec.data.records import Record
from dec.data.survey import survey
from dec.division import Category
from dec.errors import DecError, indented
from dec.evaluation.evaluator import Scores, SegmentationEvaluator
from dec.evaluation.protocols import Protocol
from dec.utils.console import track
from dec.utils.threads import threaded_map

_PREDICTIONS = replace(
    TRAIN_IDS,
    origin="a prediction for these classes",
    advice="Predictions hold class indices; give other classes with --model or --config-file.",
)


def score_predictions(
    dataset: Dataset,
    folder: Path,
    category: Category | None,
    protocol: Protocol,
    source_classes: Sequence[str] = (),
) -> Scores:
    """Score `<folder>/<name>.png` for each image of a dataset. A missing one is an error.

    Without a `category`, the classes are those that the masks carry, or else the dataset's.
    """
    names = [record["image_id"] for record in dataset.listing(labelled=True).records]
    paths = prediction_files(folder, names)
    carried = carried_facts(list(paths.values()))
    is_assumed = not category and not carried
    if not category:
        named = carried.get("classes") or carried.get("names")
        classes = Classes.named(named) if named else own_classes([dataset])
        category = Category.of(classes, carried.get("category", []), str(folder))
    found = survey(dataset, category.classes).usable()
    found.warn()
    source_classes = source_classes or [
        x for x in carried.get("source_classes", []) if x in category.classes
    ]
    evaluator = SegmentationEvaluator(
        dataset, category, source_classes=source_classes, protocol=protocol
    )
    decoder = prediction_decoder(category.labels, carried, folder)

    def compare(record: Record) -> np.ndarray:
        path = paths[record["image_id"]]
        return evaluator.compare(record, decoder.read(path), path)

    compared = threaded_map(compare, found.records)
    for confusion in track(compared, f"scoring {dataset.name}", len(found.records)):
        evaluator.add(confusion)
    _read_white_as_class(evaluator, folder)
    if is_assumed:
        _refuse_another_order(evaluator, folder)
    scores = evaluator.scores()
    if scores["mIoU"] is None:
        raise DecError(f"Every label of {dataset.name} is all void, so there is nothing to score.")
    return scores


def carried_facts(paths: Sequence[str]) -> dict[str, Any]:
    """The `mask_facts` of those masks that have any. They must agree."""
    found: dict[str, Any] = {}
    for path, facts in zip(paths, threaded_map(read_facts, paths), strict=True):
        if "content" in facts:
            raise DecError(f"{path} holds {facts['content']}, and not class indices.")
        if facts and found and facts.get("names") != found.get("names"):
            raise DecError(f"{path} has other classes than the masks before it. Predict all again.")
        found = found or facts
    return found


def prediction_files(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """The path of `<folder>/<name>.png` by name. A missing one is an error."""
    if not folder.is_dir():
        raise DecError(f"There is no folder of predictions {folder}.")
    paths = {pairing_key(name): path for name, path in find_files(folder, {".png"})}
    if missing := [f"{folder / name}.png" for name in names if pairing_key(name) not in paths]:
        raise DecError(f"{len(missing):,} prediction(s) are missing:{indented(missing, 5)}")
    return {name: paths[pairing_key(name)] for name in names}


def prediction_decoder(classes: Classes, carried: dict[str, Any], folder: Path) -> LabelDecoder:
    """Masks that carry their classes are matched to `classes` by name."""
    if not carried:
        return LabelDecoder(_PREDICTIONS, classes)
    ids: dict[int, Meaning] = {index: (name,) for index, name in enumerate(carried["names"])}
    return LabelDecoder(Encoding("indices", f"the masks in {folder}", ids | {IGNORE: ()}), classes)


def _read_white_as_class(evaluator: SegmentationEvaluator, folder: Path) -> None:
    """In masks of 0 and 255 alone, 255 is the second class, and not the lack of one."""
    confusion = evaluator.confusion
    if confusion[:, IGNORE].any() and not confusion[:, 1:IGNORE].any():
        if len(evaluator.category.labels) != 2:
            raise DecError(
                f"The masks in {folder} hold only 0 and 255, and 255 is no class index. If they "
                "have two classes, name those with --model or --config-file."
            )
        confusion[:, [1, IGNORE]] = confusion[:, [IGNORE, 1]]


def _refuse_another_order(evaluator: SegmentationEvaluator, folder: Path) -> None:
    from scipy.optimize import linear_sum_assignment  # slow to import

    counts = evaluator.by_class(evaluator.confusion)[:, :-1]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows, columns = linear_sum_assignment(shares, maximize=True)
    if (
        np.count_nonzero(
            (rows != columns) & (shares[rows, columns] > 0.5) & (shares.diagonal() < 0.01)
        )
        > 2
    ):
        raise DecError(
            f"The masks in {folder} do not say what their classes are, and they fit the labels in "
            "another order than `dec check` lists. Name them with --model or --config-file."
        )
