"""Scoring a model on a dataset."""

import torch
from detectron2.config import CfgNode
from detectron2.evaluation import inference_context
from detectron2.utils import comm

from dec.classes import Classes
from dec.data.catalog import get_all_datasets
from dec.data.records import read_record_image
from dec.data.survey import Survey, refuse_shared_images, survey
from dec.device import predicting
from dec.evaluation.evaluator import Scores, SegmentationEvaluator
from dec.evaluation.protocols import Protocol, get_protocol
from dec.modeling import Model
from dec.utils.console import track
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
        sources = get_all_datasets([*cfg.DATASETS.TRAIN, *cfg.DEC.FUSER_SOURCES])
        refuse_shared_images([survey(dataset, classes) for dataset in sources], validation)
    for found in validation:
        found.warn()
    return validation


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
    validation = validation.in_range(model.cfg.MODEL.VALUE_RANGE)
    records = validation.records[comm.get_rank() :: comm.get_world_size()]
    loaded = threaded_map(lambda r: (r, read_record_image(r)), records, threads=1)
    with inference_context(model), predicting(model.device):
        for record, rgb in track(loaded, f"scoring {validation.dataset.name}", len(records)):
            image = torch.from_numpy(rgb).to(model.device).permute(2, 0, 1)
            evaluator.process([record], [{"sem_seg": model.predict(image, resize=protocol.resize)}])
    return evaluator.scores()
