"""Scoring a model on a dataset."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.evaluation import inference_context
from detectron2.utils import comm

from dec.classes import Classes
from dec.config import load_config
from dec.data.catalog import get_all_datasets
from dec.data.pool import labelled_surveys, source_names
from dec.data.records import Record, label_origin, read_record_image
from dec.data.survey import (
    Survey,
    copied_images,
    refuse_copied_images,
    refuse_shared_images,
    survey,
)
from dec.device import predicting
from dec.distributed import gather
from dec.division import Category
from dec.errors import DecError, indented
from dec.evaluation.evaluator import Scores, SegmentationEvaluator
from dec.evaluation.protocols import Protocol, get_protocol
from dec.evaluation.scored_images import ScoredImages, class_counts, pack
from dec.modeling import Model
from dec.modeling.model_file import model_path
from dec.utils.console import track, warn
from dec.utils.threads import threaded_map


def validation_sets(cfg: CfgNode, classes: Classes | None = None) -> list[Survey]:
    """The checked datasets of DATASETS.TEST."""
    classes = classes or Classes.from_config(cfg)
    return [survey(x, classes).usable() for x in get_all_datasets(cfg.DATASETS.TEST, "val")]


def checked_validation(cfg: CfgNode) -> list[Survey]:
    """The validation sets of a config that trains. None may share an image with its sources."""
    get_protocol(cfg.TEST.PROTOCOL)
    validation, classes = validation_sets(cfg), Classes.from_config(cfg)
    if validation:
        sources = get_all_datasets([*source_names(cfg), *cfg.DEC.FUSER_SOURCES])
        refuse_shared_images([survey(dataset, classes) for dataset in sources], validation)
        refuse_copied_images(_labelled_images(cfg), validation)
    for found in validation:
        found.warn()
    return validation


def warn_of_learnt_images(model: str, validation: Sequence[Survey]) -> None:
    """Of those that the model's run had labels for, as far as its folder still tells."""
    with suppress(DecError):
        cfg = load_config(model_path(model).with_name("config.yaml"))
        if shared := copied_images(_labelled_images(cfg), validation):
            warn(
                f"{model} has learnt from {len(shared):,} of the images that it is scored on, so "
                f"its score is too high:{indented(shared, 5)}"
            )


def _labelled_images(cfg: CfgNode) -> dict[str, str]:
    return {x["file_name"]: label_origin(x) for own in labelled_surveys(cfg) for x in own.records}


def evaluate_model(model: Model, validation: Survey, protocol: Protocol) -> Scores:
    """Score a model in float32. Every process takes a share of the images, and gets the result."""
    return score_model(model, validation, protocol)[0]


def score_model(
    model: Model,
    validation: Survey,
    protocol: Protocol,
    *,
    mixed: bool = False,
    keep_masks: bool = False,
) -> tuple[Scores, ScoredImages]:
    """With what each image gave. `mixed` predicts in 16 bits where the device has them."""
    evaluator = SegmentationEvaluator(
        validation.dataset,
        _scored_category(model, validation),
        source_classes=model.cfg.MODEL.SOURCE_CLASSES,
        protocol=protocol,
        input_size=input_size_of(model, protocol),
    )

    def segment(rgb: np.ndarray) -> list[np.ndarray]:
        image = torch.from_numpy(rgb).to(model.device).permute(2, 0, 1)
        if not (keep_masks and model.categories):
            return [model.predict(image, resize=protocol.resize).cpu().numpy()]
        mask, category_masks = model.predict_with_masks(image, resize=protocol.resize)
        return [mask.cpu().numpy(), *category_masks.cpu().numpy()]

    records = validation.in_range(model.cfg.MODEL.VALUE_RANGE).records
    with inference_context(model), predicting(model.device, mixed):
        images = score_images(segment, evaluator, records, keep_masks)
    return evaluator.scores(), images


def input_size_of(model: Model, protocol: Protocol) -> str:
    sizes = [protocol.resize] if protocol.resize else model.input_sizes
    return "; ".join(dict.fromkeys(map(str, sizes)))


def _scored_category(model: Model, validation: Survey) -> Category:
    """The model from before a correction is also scored on the classes that this has added."""
    own, wanted = model.category, validation.decoder
    is_behind = wanted and len(wanted.classes) > len(own.classes) and not model.cfg.MODEL.CATEGORY
    return Category.of(wanted.classes, [], "") if wanted and is_behind else own


def score_images(
    segment: Callable[[np.ndarray], Sequence[np.ndarray]],
    evaluator: SegmentationEvaluator,
    records: Sequence[Record],
    keep_masks: bool = False,
) -> ScoredImages:
    """Add the records to the evaluator. Of the masks that `segment` gives, the first is scored."""
    own, rows = records[comm.get_rank() :: comm.get_world_size()], []
    for record, rgb in read_images(own, f"scoring {evaluator.dataset.name}"):
        masks = segment(rgb)
        evaluator.add(confusion := evaluator.compare(record, masks[0], "The prediction"))
        counts = class_counts(evaluator.by_class(confusion))
        rows.append((counts, pack(masks) if keep_masks else b""))
    shares, confusions = zip(*gather((rows, evaluator.confusion)), strict=True)
    rows = [shares[i % len(shares)][i // len(shares)] for i in range(len(records))]
    return ScoredImages(
        [record["image_id"] for record in records],
        evaluator.titles,
        evaluator.are_among(evaluator.protocol.only),
        np.array([counts for counts, _ in rows]),
        evaluator.by_class(np.sum(confusions, axis=0)),
        [thumbnail for _, thumbnail in rows if keep_masks],
    )


def read_images(records: Sequence[Record], title: str) -> Iterator[tuple[Record, np.ndarray]]:
    """Each record with its image, which is read while the one before is at work."""
    loaded = threaded_map(lambda r: (r, read_record_image(r)), records, threads=1)
    return track(loaded, title, len(records))


def spread(records: Sequence[Record], count: int) -> list[Record]:
    """At most so many, at even distances."""
    count = min(count, len(records))
    return [records[(2 * index + 1) * len(records) // (2 * count)] for index in range(count)]
