"""Reading a whole dataset once: its problems, its statistics and its fingerprint."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dec.classes import Classes
from dec.data.copies import KnownImages
from dec.data.dataset import Dataset
from dec.data.encodings import BACKGROUND
from dec.data.inspection import all_facts
from dec.data.label_problems import palette_problems, prediction_problems
from dec.data.labels import LabelDecoder
from dec.data.media.value_range import FULL_16_BITS, ValueRange, choose_range, is_lost
from dec.data.records import Record, label_origin
from dec.errors import DecError, indented
from dec.utils.console import warn
from dec.utils.hashing import digest


@dataclass
class Survey:
    """What reading a dataset found. The arrays have a row per usable record."""

    dataset: Dataset
    decoder: LabelDecoder | None  # None when labels were not read
    records: list[Record]
    sizes: np.ndarray  # N x 2: height and width
    class_pixels: np.ndarray  # N x K
    files_digest: str
    problems: list[str] = field(default_factory=list)  # each would stop a run or falsify it
    void_labels: list[str] = field(default_factory=list)  # suspect, but harmless to a run
    left_out: list[str] = field(default_factory=list)
    pixel_digests: list[str] = field(
        default_factory=list
    )  # equal for copies in any lossless format
    extents: dict[int, ValueRange] = field(default_factory=dict)  # by row, for deep images
    value_range: ValueRange | None = None  # of those images
    flat_images: list[str] = field(default_factory=list)  # suspect, and a problem if most are
    images: int = 0  # with those that are not usable

    @property
    def fingerprint(self) -> str:
        """Of the files' names and content and of their meaning, not of their place."""
        if self.value_range in (None, FULL_16_BITS):
            return self.files_digest
        return digest([self.files_digest, self.value_range])

    def in_range(self, known: Sequence[float] = ()) -> "Survey":
        """With a range for its deep images: the user's, or a model's `known` one, or its own."""
        if not self.extents:
            return self
        chosen = self.dataset.value_range or choose_range(
            list(self.extents.values()), known, self.dataset.name
        )
        records = [
            record | {"value_range": chosen} if row in self.extents else record
            for row, record in enumerate(self.records)
        ]
        return replace(self, records=records, value_range=chosen)

    def without(self, names: Collection[str]) -> "Survey":
        """Of the images that do not have these names."""
        rows = [row for row, x in enumerate(self.records) if x["image_id"] not in names]
        if len(rows) == len(self.records):
            return self
        return replace(
            self,
            records=[self.records[row] for row in rows],
            sizes=self.sizes[rows],
            class_pixels=self.class_pixels[rows],
            files_digest=digest([self.files_digest, rows]),
            pixel_digests=[self.pixel_digests[row] for row in rows],
            extents={new: self.extents[old] for new, old in enumerate(rows) if old in self.extents},
        )

    def usable(self) -> "Survey":
        """Itself, unless it has problems."""
        if self.problems:
            problems = self.problems + self.void_labels
            raise DecError(
                f"{self.dataset.name} has {len(problems):,} problem(s); `dec check` lists them "
                f"all:{indented(problems)}"
            )
        return self

    def warn(self) -> None:
        """Tell the user what a run will go without."""
        self.dataset.warn_of_gaps(len(self.records), self.left_out + self.void_labels)
        if self.flat_images:
            warn(f"{self.dataset.name} has blank image(s):{indented(self.flat_images, 5)}")


def survey(dataset: Dataset, classes: Classes | None) -> Survey:
    """Read every image, and with `classes` every label. Unchanged files are not read again."""
    listing = dataset.listing(labelled=classes is not None)
    decoder = None if classes is None else dataset.decoder(classes)
    signature = decoder and decoder.signature
    options = decoder and [decoder.encoding.drawn_on, decoder.encoding.trusts_indices]
    key = digest([dataset.catalog_name, dataset.subset, signature, options])
    facts = all_facts(listing.records, decoder, key, dataset.name)
    problems = listing.problems
    kept = []
    for record, known in zip(listing.records, facts, strict=True):
        if "mismatch" in known:
            (listing.left_out if dataset.is_public else problems).append(known["mismatch"])
        elif "problems" in known:
            problems += known["problems"]
        else:
            kept.append((record | {"stamp": known["stamp"], "digest": known["digest"]}, known))

    class_pixels = np.zeros((len(kept), len(classes or ())), np.int64)
    for row, (_, known) in zip(class_pixels, kept, strict=True):
        row[: len(known["counts"])] = known["counts"]
    contents = [
        [
            record["image_id"],
            known["pixels"] + known["drawn"] if "drawn" in known else known["digest"],
        ]
        for record, known in kept
    ]
    extents = {index: known["extent"] for index, (_, known) in enumerate(kept) if "extent" in known}
    result = Survey(
        dataset,
        decoder,
        [record for record, _ in kept],
        np.array([known["size"] for _, known in kept], np.int64).reshape(-1, 2),
        class_pixels,
        digest([contents, signature, dict(dataset.margins), dataset.training_rows]),
        problems,
        left_out=listing.left_out,
        pixel_digests=[known["pixels"] for _, known in kept],
        extents=extents,
        flat_images=[f"{r['file_name']} is one flat colour." for r, x in kept if "is_flat" in x],
        images=listing.images,
    ).in_range()
    _judge_range(result)
    if 2 * len(result.flat_images) > len(kept):
        problems.append(
            f"{len(result.flat_images):,} of the {len(kept):,} images of {dataset.name} are blank: "
            f"{result.flat_images[0]} Check the camera and the lights, and record them again."
        )
    if not kept and not problems:
        problems += listing.left_out
    elif decoder and kept:
        _judge_labels(result)
        problems += palette_problems(kept, decoder)
        problems += prediction_problems(kept, dataset, decoder.classes)
    for lines in (problems, result.left_out, result.void_labels, result.flat_images):
        lines[:] = map(dataset.in_users_terms, lines)
    return result


def _judge_labels(found: Survey) -> None:
    labelled = found.class_pixels.sum(axis=1)
    name, encoding = found.dataset.name, found.dataset.encoding
    present = np.flatnonzero(found.class_pixels.any(axis=0))
    has_void = labelled.sum() < found.sizes.prod(axis=1).sum()
    found.void_labels = [
        f"{label_origin(found.records[index])} is all void: every pixel means ignore. "
        "Check its values, or remove the pair."
        for index in np.flatnonzero(labelled == 0)
    ]
    if not labelled.any():
        found.problems.append(f"Every label of {name} is all void. Check the values' meanings.")
    elif encoding.is_class_indices and not encoding.first_id and list(present) == [0] and has_void:
        found.problems.append(
            f"The labels of {name} hold only 0 and 255, which are two classes. Give the run two, "
            "or say which they are in dataset.yaml, as in 'values: {0: road, 255: car}'."
        )
    elif encoding.is_tools and len(present) == 1 and has_void and found.decoder:
        blank = [x for x in encoding.names if x in encoding.fallbacks]
        if blank and BACKGROUND not in found.decoder.classes and not found.dataset.is_correction:
            found.problems.append(
                f"The labels of {name} hold one class, and the run has none for the rest of the "
                f"image. Add '{BACKGROUND}' to CLASSES.NAMES, or name another in dataset.yaml, as "
                f"in 'classes: {{{blank[0]}: road}}'."
            )


def refuse_shared_images(sources: Sequence[Survey], validation: Sequence[Survey]) -> None:
    """Fail if an image to be scored is also one to be trained on, under any name."""
    trained = {
        pixels: record["file_name"]
        for found in sources
        for pixels, record in zip(found.pixel_digests, found.records, strict=True)
    }
    shared = [
        f"{record['file_name']} is {trained[pixels]}"
        for found in validation
        for pixels, record in zip(found.pixel_digests, found.records, strict=True)
        if pixels in trained
    ]
    if shared:
        raise DecError(
            f"{len(shared):,} validation image(s) are also in a source, which would falsify the "
            f"score. Remove them from one of the two:{indented(shared, 5)}"
        )


def copied_images(labelled: Mapping[str, str], validation: Sequence[Survey]) -> list[str]:
    """A line on each of the target's labelled images that is scored, even if compressed or resized.

    `labelled` has what to call each, by its path.
    """
    if not labelled or not validation:
        return []
    scored = KnownImages(record["file_name"] for found in validation for record in found.records)
    return [f"{labelled[x]} is of {other}" for x, other in scored.copies_among(list(labelled))]


def refuse_copied_images(labelled: Mapping[str, str], validation: Sequence[Survey]) -> None:
    if shared := copied_images(labelled, validation):
        raise DecError(
            f"{len(shared):,} labelled image(s) are also in a validation set, which would falsify "
            f"the score. Remove them from one of the two:{indented(shared, 5)}"
        )


def _judge_range(found: Survey) -> None:
    if not found.value_range:
        return
    lost = [row for row, values in found.extents.items() if is_lost(values, found.value_range)]
    most = 0.9 if found.dataset.value_range else 0.1  # of the images, such as those of the night
    if len(lost) > most * len(found.extents):
        (low, high), (black, white) = found.extents[lost[0]], found.value_range
        found.problems.append(
            f"{len(lost):,} image(s) of {found.dataset.name} would be nearly black or white in the "
            f"range {black:g} to {white:g}: {found.records[lost[0]]['file_name']} holds {low:g} to "
            f"{high:g}. Write the camera's range in dataset.yaml, as in 'range: [0, 4095]', "
            "and give each camera a folder of its own."
        )
