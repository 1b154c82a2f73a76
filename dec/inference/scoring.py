"""Scoring a `Predictor`, whatever file it came from, in classes that may be more than its own."""

from collections.abc import Callable

import numpy as np

from dec.classes import IGNORE, Classes
from dec.data.survey import Survey
from dec.division import Category
from dec.evaluation.evaluator import Scores, SegmentationEvaluator
from dec.evaluation.protocols import Protocol
from dec.evaluation.scored_images import ScoredImages
from dec.evaluation.scoring import input_size_of, score_images
from dec.geometry import Resize
from dec.inference.predictor import Predictor


def in_classes(
    predictor: Predictor, classes: Classes, resize: Resize | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from an image to its mask in these classes, matched by name."""
    lookup = np.full(256, IGNORE, np.uint8)
    for label, name in enumerate(predictor.classes.names):
        lookup[label] = classes.index(name, "The model")
    return lambda rgb: lookup[predictor.predict(rgb, resize=resize).mask]


def score_predictor(
    predictor: Predictor,
    validation: Survey,
    protocol: Protocol,
    category: Category,
    keep_masks: bool = False,
) -> tuple[Scores, ScoredImages]:
    """`validation` must have been surveyed with the classes of `category`."""
    evaluator = SegmentationEvaluator(
        validation.dataset,
        category,
        source_classes=predictor.source_classes,
        protocol=protocol,
        input_size=input_size_of(predictor.model, protocol),
    )
    segment = in_classes(predictor, category.labels, protocol.resize)
    records = validation.in_range(predictor.value_range or ()).records
    images = score_images(lambda rgb: [segment(rgb)], evaluator, records, keep_masks)
    return evaluator.scores(), images
