"""Reading a whole dataset once: its problems, its statistics and its fingerprint."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dec.classes import IGNORE, Classes
from dec.data.dataset import Dataset, Record
from dec.data.labels import LabelDecoder, count_values
from dec.data.media.images import read_picture
from dec.errors import DecError, indented
from dec.utils.console import track, warn
from dec.utils.files import cache_folder, read_json, write_json
from dec.utils.hashing import digest, file_digest
from dec.utils.threads import threaded_map

_CACHE_VERSION = 1  # raise it when a file's facts would come out differently
Facts = dict[str, Any]  # of one record: see `_inspect`


@dataclass
class Survey:
    """What reading a dataset found. The arrays have a row per usable record."""

    dataset: Dataset
    decoder: LabelDecoder | None  # None when labels were not read
    records: list[Record]
    sizes: np.ndarray  # N x 2: height and width
    class_pixels: np.ndarray  # N x K
    fingerprint: str  # of the files' names and content and of their meaning, not of their place
    problems: list[str] = field(default_factory=list)  # each would stop a run or falsify it
    void_labels: list[str] = field(default_factory=list)  # suspect, but harmless to a run
    left_out: list[str] = field(default_factory=list)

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


def survey(dataset: Dataset, classes: Classes | None) -> Survey:
    """Read every image, and with `classes` every label. Unchanged files are not read again."""
    listing = dataset.listing(labelled=classes is not None)
    decoder = None if classes is None else dataset.decoder(classes)
    signature = decoder and decoder.signature
    key = digest([dataset.catalog_name, signature])
    facts = _all_facts(listing.records, decoder, key, dataset.name)
    problems: list[str] = []
    kept = []
    for record, known in zip(listing.records, facts, strict=True):
        if "mismatch" in known:
            (listing.left_out if dataset.is_public else problems).append(known["mismatch"])
        elif "problems" in known:
            problems += known["problems"]
        else:
            kept.append((record, known))

    class_pixels = np.zeros((len(kept), len(classes or ())), np.int64)
    for row, (_, known) in zip(class_pixels, kept, strict=True):
        row[: len(known["counts"])] = known["counts"]
    contents = [[record["image_id"], known["digest"]] for record, known in kept]
    result = Survey(
        dataset,
        decoder,
        [record for record, _ in kept],
        np.array([known["size"] for _, known in kept], np.int64).reshape(-1, 2),
        class_pixels,
        digest([contents, signature, dict(dataset.margins), dataset.training_rows]),
        problems,
        left_out=listing.left_out,
    )
    if not kept and not problems:
        problems += listing.left_out
    elif decoder and kept:
        _judge_labels(result)
    return result


def _judge_labels(found: Survey) -> None:
    labelled = found.class_pixels.sum(axis=1)
    name = found.dataset.name
    found.void_labels = [
        f"{found.records[index]['sem_seg_file_name']} is all void: every pixel means ignore. "
        "Check its values, or remove the pair."
        for index in np.flatnonzero(labelled == 0)
    ]
    if not labelled.any():
        found.problems.append(f"Every label of {name} is all void. Check the values' meanings.")
    elif (
        found.dataset.encoding.is_class_indices
        and not found.class_pixels[:, 1:].any()
        and labelled.sum() < found.sizes.prod(axis=1).sum()
    ):
        found.problems.append(
            f"The labels of {name} hold only 0 and 255, and 255 means ignore. If it is a class, "
            "say so under 'values' in dataset.yaml."
        )


def _all_facts(
    records: list[Record], decoder: LabelDecoder | None, key: str, title: str
) -> list[Facts]:
    path = cache_folder() / f"surveys-{_CACHE_VERSION}" / f"{key}.json"
    cached: dict[str, Facts] = {}
    with suppress(OSError, DecError):
        cached = read_json(path)
    facts = {record["image_id"]: cached.get(record["image_id"], {}) for record in records}
    stale = [r for r in records if not _is_current(facts[r["image_id"]], r)]
    if stale:
        inspected = threaded_map(lambda record: (record, _inspect(record, decoder)), stale)
        try:
            for record, found in track(inspected, f"checking {title}", len(stale)):
                facts[record["image_id"]] = found
        finally:  # an interrupted survey keeps what it has read
            _save(path, facts)
    return list(facts.values())


def _is_current(known: Facts, record: Record) -> bool:
    # A file with a problem is read again: the cause may have been its permissions or the network.
    return "digest" in known and known["stamp"] == _stamp(record)


def _save(path: Path, facts: dict[str, Facts]) -> None:
    try:
        write_json(path, facts, indent=None)
    except OSError as error:
        warn(f"Statistics cannot be cached in {path.parent} ({error.strerror}). Set $DEC_CACHE.")


def _paths(record: Record) -> list[str]:
    return [record[key] for key in ("file_name", "sem_seg_file_name") if key in record]


def _stamp(record: Record) -> str:
    try:
        found = [os.stat(path) for path in _paths(record)]
    except OSError:
        return ""
    return " ".join(f"{file.st_size}:{file.st_mtime_ns}:{file.st_ctime_ns}" for file in found)


def _inspect(record: Record, decoder: LabelDecoder | None) -> Facts:
    stamp, problems, counts = _stamp(record), [], []
    try:
        size = read_picture(record["file_name"]).shape[:2]
    except DecError as error:
        problems.append(str(error))
    if decoder:
        path = record["sem_seg_file_name"]
        try:
            label = decoder.read(path, None if problems else record["file_name"])
            counts = np.trim_zeros(count_values(label)[:IGNORE], "b").tolist()
        except DecError as error:
            problems.append(str(error))
        if not problems and label.shape != size:
            return {
                "mismatch": f"{path} has the size {label.shape[1]} x {label.shape[0]}, but its "
                f"image {size[1]} x {size[0]}. Export both at one size."
            }
    if problems:
        return {"problems": problems}
    content = "".join(map(file_digest, _paths(record)))
    return {"stamp": stamp, "digest": content, "size": size, "counts": counts}
