"""`dec predict`: from images and videos to files."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from dec.data.media.provenance import PREDICT
from dec.evaluation.predictions import mask_facts
from dec.inference.inputs import Inputs
from dec.inference.outputs import needs_confidence, write_outputs
from dec.inference.predictor import Predictor
from dec.inference.writers.base import Destination


def predict_files(
    predictor: Predictor,
    inputs: Sequence[str],
    output: Path,
    kinds: Collection[str] = ("indices",),
    stride: int = 1,
    is_range_stated: bool = False,
) -> int:
    """Write each of the `kinds` of output. Returns how many files could not be read.

    Of a video, every `stride`-th frame is predicted.
    """
    predict = partial(
        predictor.predict,
        category_masks="categories" in kinds or "ranking" in kinds,
        confidence=needs_confidence(kinds, predictor.model),
    )
    facts = mask_facts(predictor.model.category, predictor.model.cfg.MODEL.SOURCE_CLASSES)
    to = Destination(output, PREDICT, predictor.classes, predictor.categories, facts)
    return write_outputs(
        Inputs.find(inputs, stride, predictor.value_range or (), is_range_stated),
        predict,
        kinds,
        to,
    )
