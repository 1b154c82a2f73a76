"""`dec predict`: from images and videos to files."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from dec.inference.inputs import Inputs
from dec.inference.outputs import needs_confidence, write_outputs
from dec.inference.predictor import Predictor
from dec.inference.writers import Destination

_SIGNATURE = "dec predict"


def predict_files(
    predictor: Predictor,
    inputs: Sequence[str],
    output: Path,
    kinds: Collection[str] = ("indices",),
    stride: int = 1,
) -> int:
    """Write each of the `kinds` of output. Returns how many files could not be read.

    Of a video, every `stride`-th frame is predicted.
    """
    predict = partial(
        predictor.predict,
        category_masks="categories" in kinds or "ranking" in kinds,
        confidence=needs_confidence(kinds, predictor.model),
    )
    to = Destination(output, _SIGNATURE, predictor.classes, predictor.categories)
    return write_outputs(Inputs.find(inputs, output, _SIGNATURE, stride), predict, kinds, to)
