"""`dec predict`: from images and videos to files."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from dec.data.media.provenance import PREDICT, mask_facts
from dec.errors import DecError
from dec.inference.inputs import Inputs
from dec.inference.outputs import needs_confidence, write_outputs
from dec.inference.predictor import Predictor
from dec.inference.writers.base import Destination

_OF_PARTS = {"categories", "confidence", "ranking"}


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
    if not predictor.has_parts and (kind := _OF_PARTS.intersection(kinds)):
        raise DecError(
            f"An ONNX file gives the mask alone. For --write {min(kind)}, use the model that it "
            "was exported from."
        )
    predict = partial(
        predictor.predict,
        category_masks="categories" in kinds or "ranking" in kinds,
        confidence=needs_confidence(kinds, predictor.model),
    )
    facts = mask_facts(predictor.category, predictor.source_classes)
    to = Destination(output, PREDICT, predictor.classes, predictor.categories, facts)
    return write_outputs(
        Inputs.find(inputs, stride, predictor.value_range or (), is_range_stated),
        predict,
        kinds,
        to,
    )
