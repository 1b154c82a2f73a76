"""Reading corrections: their classes, the masks that nobody changed, and those given twice."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dec.classes import IGNORE, Classes, plain_name
from dec.data.copies import are_copies, thumbnail
from dec.data.dataset import Dataset
from dec.data.encodings import BACKGROUND
from dec.data.media.provenance import FUSE, PREDICT, is_edited, writer_of
from dec.data.own_folders import flat_name, record_of
from dec.data.picks import PICK, mask_digest
from dec.data.records import Record, label_origin, read_record_image
from dec.data.survey import Survey, survey
from dec.errors import DecError, indented
from dec.utils.console import say, track, warn

Predict = Callable[[np.ndarray], np.ndarray]
_ROUNDING = 1e-4  # the share of pixels in which two predictions of one model may differ
_TYPO = 0.85  # a new class's likeness to a known name


@dataclass
class CorrectedImage:
    found: Survey
    row: int

    @property
    def record(self) -> Record:
        return self.found.records[self.row]

    @property
    def name(self) -> str:
        return flat_name(self.record["image_id"])

    @property
    def origin(self) -> str:
        return self.found.dataset.in_users_terms(label_origin(self.record))

    @property
    def has_no_shapes(self) -> bool:
        """Whether a tool has given all of it to the background, as it does where nobody drew."""
        assert self.found.decoder
        present = np.flatnonzero(self.found.class_pixels[self.row])
        names = [plain_name(self.found.decoder.classes.names[x]) for x in present]
        return self.found.dataset.encoding.is_tools and names == [BACKGROUND]

    def image(self) -> np.ndarray:
        return read_record_image(self.record)

    def label(self) -> np.ndarray:
        assert self.found.decoder
        return self.found.decoder.read(self.record["sem_seg_file_name"], self.record["file_name"])

    @cached_property
    def label_digest(self) -> str:
        assert self.found.decoder
        return mask_digest(self.label(), self.found.decoder.classes)

    def shows_the_same(self, other: "CorrectedImage") -> bool:
        """An export's copy of an image may have been compressed again."""
        if self.found.pixel_digests[self.row] == other.found.pixel_digests[other.row]:
            return True
        return self.name == other.name and are_copies(
            *(thumbnail(x.image()) for x in (self, other))
        )


def corrected_images(surveys: Iterable[Survey]) -> list[CorrectedImage]:
    """Those with a labelled pixel."""
    return [
        CorrectedImage(found, row)
        for found in surveys
        for row in np.flatnonzero(found.class_pixels.any(axis=1)).tolist()
    ]


def with_added_classes(classes: Classes, datasets: Sequence[Dataset]) -> Classes:
    """With the further classes that some pixel has, in the order of the datasets' tables."""
    for dataset in datasets:
        encoding = dataset.encoding
        meant = (x for name in encoding.names for x in encoding.in_classes(name, classes))
        if not (new := list({plain_name(x): x for x in meant if x not in classes}.values())):
            continue
        pixels = survey(dataset, _extended(classes, new)).usable().class_pixels.sum(axis=0)
        new = [name for name, count in zip(new, pixels[len(classes) :], strict=True) if count]
        for name in new:
            close = difflib.get_close_matches(name, classes.names, 1, _TYPO)
            if close and encoding.is_tools and name not in encoding.by_user:
                raise DecError(
                    dataset.in_users_terms(
                        f"{encoding.origin} has the class '{name}', and the run has '{close[0]}'. "
                        f"In dataset.yaml, write 'classes: {{{name}: {close[0]}}}' if that is "
                        f"meant, or 'classes: {{{name}: {name}}}' to add a class."
                    )
                )
            say(f"{dataset.name} adds the class '{name}'.")
        classes = _extended(classes, new)
    return classes


def _extended(classes: Classes, names: Sequence[str]) -> Classes:
    chosen = Classes.named([*classes.names, *names])
    return Classes(chosen.names, classes.colors + chosen.colors[len(classes) :])


def split_unchanged(
    images: Sequence[CorrectedImage], picks: Iterable[Path], predict: Predict | None
) -> tuple[list[CorrectedImage], list[CorrectedImage]]:
    """Those that someone has changed, and those that are still a model's prediction, or empty."""
    picked = {x for pick in picks for x in record_of(pick, PICK)["predictions"].items()}
    names = {name for name, _ in picked}

    def is_unchanged(image: CorrectedImage) -> bool:
        path, name = label_origin(image.record), Path(image.record["image_id"]).name
        if writer_of(path) in (PREDICT, FUSE) and not is_edited(path):
            return True
        if name in names and ((name, image.label_digest) in picked or not predict):
            return (name, image.label_digest) in picked
        if name not in names and image.has_no_shapes:  # of a pick, someone has cleared it
            return True
        if not predict or ((label := image.label()) == IGNORE).mean() > _ROUNDING:
            return False
        return bool((predict(image.image()) != label).mean() <= _ROUNDING * (name not in names))

    changed, unchanged = list[CorrectedImage](), list[CorrectedImage]()
    for image in track(images, "reading the corrections", len(images)):
        (unchanged if is_unchanged(image) else changed).append(image)
    return changed, unchanged


def without_repeats(images: Sequence[CorrectedImage]) -> list[CorrectedImage]:
    """One for each image. Two that differ are an error."""
    kept = Index()
    for image in images:
        if not (other := kept.same_as(image)):
            kept.add(image)
        elif other.label_digest != image.label_digest:
            raise DecError(
                f"{other.origin} and {image.origin} correct the same image in different ways. "
                "Remove one, or give only the folder or the export that is meant."
            )
    return kept.images


def tell_of_unchanged(images: Sequence[CorrectedImage], are_all: bool) -> None:
    origins = indented([image.origin for image in images], 5)
    cure = (
        "Each is a model's prediction, or has no shapes. "
        "If they are right, give `dec correct` --keep-unchanged, or write 'predictions: checked' "
        "in dataset.yaml"
    )
    if are_all:
        raise DecError(f"Nobody has changed any of the masks. {cure}:{origins}")
    if images:
        warn(f"Nobody has changed {len(images):,} mask(s), so they are left out. {cure}:{origins}")


class Index:
    """Corrected images, by what they show."""

    def __init__(self, images: Iterable[CorrectedImage] = ()) -> None:
        self.images: list[CorrectedImage] = []
        self._by_key: dict[str, list[CorrectedImage]] = {}
        for image in images:
            self.add(image)

    def add(self, image: CorrectedImage) -> None:
        self.images.append(image)
        for key in _keys(image):
            self._by_key.setdefault(key, []).append(image)

    def same_as(self, image: CorrectedImage) -> CorrectedImage | None:
        others = (other for key in _keys(image) for other in self._by_key.get(key, []))
        return next(filter(image.shows_the_same, others), None)


def _keys(image: CorrectedImage) -> tuple[str, str]:
    return image.found.pixel_digests[image.row], image.name
