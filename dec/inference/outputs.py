"""The kinds of output that `--write` names, and the loop that fills them."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dec.classes import CITYSCAPES, Classes, plain_name
from dec.data.encodings import CITYSCAPES_IDS, Encoding
from dec.data.media.drawing import mask_overlay
from dec.data.media.provenance import mask_facts
from dec.division import folder_name
from dec.errors import DecError, one_of
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction, has_confidence, scorer_of
from dec.inference.writers.base import Destination, Writer, is_frame
from dec.inference.writers.coco import Coco
from dec.inference.writers.cvat import Cvat
from dec.inference.writers.images import Images, OverlayVideos
from dec.inference.writers.ranking import Ranking
from dec.utils.console import say, track
from dec.utils.threads import threaded_map

Predicted = tuple[Frame, Prediction]


def write_outputs(
    inputs: Inputs,
    predict: Callable[[np.ndarray], Prediction],
    kinds: Collection[str],
    to: Destination,
) -> int:
    """Predict every frame and write its outputs. Returns how many files could not be read.

    Decoding, the network and writing overlap, and each stays a few frames ahead of the next.
    """
    writers = _writers(kinds, to)
    _refuse_collisions(writers, inputs)
    for writer in writers:
        writer.check(inputs)
    to.folder.mkdir(parents=True, exist_ok=True)
    failures = count = 0
    stop: BaseException | None = None  # it is raised once all that was predicted is in the files

    def predictions() -> Iterator[Predicted]:
        nonlocal failures, stop
        try:
            for frame in track(inputs.frames(), "predicting", inputs.count()):
                if isinstance(frame, DecError):
                    say(f"error: {frame}", "red")
                    failures += 1
                else:
                    yield frame, predict(frame.pixels)
        except BaseException as error:
            stop = stop or error

    def write(ordered: bool, predicted: Predicted) -> Predicted:
        try:
            for writer in writers:
                if writer.is_ordered == ordered:
                    writer.write(*predicted)
        except OSError as error:  # on its way out, an open archive would take it for its own
            raise DecError(f"{error.filename or to.folder}: {error.strerror or error}.") from None
        return predicted

    with ExitStack() as stack:
        for writer in writers:
            stack.enter_context(writer.opened())
        stream = threaded_map(partial(write, False), predictions(), threads=2)
        try:
            for _ in threaded_map(partial(write, True), stream, threads=1):
                count += 1
        except Exception:  # a file may be half written, so the earlier one stays
            raise
        except BaseException as signal:  # it came while waiting for a writer
            stop = signal
        if not count:
            raise stop or DecError("No input could be read, so nothing was written.")
    if stop:
        raise stop
    unread = f" {failures:,} file(s) could not be read." if failures else ""
    say(f"Wrote {', '.join(kinds)} for {count:,} image(s) to {to.folder}.{unread}")
    return failures


def needs_confidence(kinds: Collection[str], model: Any) -> bool:
    """Whether the outputs use the model's confidence. Fails if they must, and it has none."""
    if "confidence" in kinds:
        scorer_of(model)
    return has_confidence(model) and ("confidence" in kinds or "ranking" in kinds)


def values_in(encoding: Encoding, classes: Classes) -> np.ndarray:
    """By class index, the value that one of Cityscapes' encodings gives the class of that name."""
    values = {meaning[0]: value for value, meaning in encoding.ids.items() if meaning}
    if strangers := [name for name in classes.names if name not in CITYSCAPES]:
        raise DecError(f"Cityscapes has no id for the model's class '{strangers[0]}'.")
    return np.array([values[plain_name(name)] for name in classes.names], np.uint8)


def _writers(kinds: Collection[str], to: Destination) -> list[Writer]:
    writers = [x for kind in kinds for x in _KINDS[one_of(kind, _KINDS, "A kind in --write")](to)]
    if "coco" in kinds or "cvat" in kinds:  # a labelling tool needs a video's frames as images
        writers.append(Images(to, "frames", lambda f, _: f.pixels, ".jpg", of_images=False))
    return writers


def _label_ids(to: Destination) -> list[Writer]:
    ids = values_in(CITYSCAPES_IDS, to.classes)
    return [Images(to, "label-ids", lambda _, prediction: ids[prediction.mask])]


def _overlays(to: Destination) -> list[Writer]:
    def draw(frame: Frame, prediction: Prediction) -> np.ndarray:
        return mask_overlay(frame.pixels, prediction.mask, to.classes)

    return [Images(to, "overlays", draw, ".jpg", of_videos=False), OverlayVideos(to)]


def _categories(to: Destination) -> list[Writer]:
    def draw(name: str, _: Frame, prediction: Prediction) -> np.ndarray:
        return prediction.category_masks[name]

    if not to.categories:
        raise DecError("The model is undivided, so it has no category masks to write.")
    return [
        Images(to, f"categories/{folder_name(name)}", partial(draw, name), facts=mask_facts(x, ()))
        for name, x in to.categories.items()
    ]


_KINDS: dict[str, Callable[[Destination], list[Writer]]] = {
    "indices": lambda to: [Images(to, "", lambda _, p: p.mask)],
    "label-ids": _label_ids,
    "colors": lambda to: [Images(to, "colors", lambda _, p: to.classes.paint(p.mask))],
    "overlays": _overlays,
    "categories": _categories,
    "confidence": lambda to: [Images(to, "confidence", lambda _, p: np.asarray(p.confidence))],
    "coco": lambda to: [Coco(to)],
    "cvat": lambda to: [Cvat(to)],
    "ranking": lambda to: [Ranking(to)],
}


def _refuse_collisions(writers: list[Writer], inputs: Inputs) -> None:
    """Such as the indices of `colors/a.jpg` and the colours of `a.jpg`."""
    claims = [claim for writer in writers for claim in writer.claims(inputs)]
    owners: dict[Path, str] = {}
    for path, owner in sorted(claims, key=lambda claim: claim[0].stem != "*"):  # videos first
        as_frame = path.with_stem("*") if is_frame(path) else path
        if other := owners.get(path) or owners.get(as_frame):
            raise DecError(f"{other} and {owner} would both be written to {path}. Rename one.")
        owners[path] = owner
