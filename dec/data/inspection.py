"""The facts about each record's files, read once and cached."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from dec.classes import IGNORE
from dec.data.label_files import count_values
from dec.data.labels import LabelDecoder
from dec.data.media.images import read_pixels
from dec.data.media.provenance import FUSE, PREDICT, is_edited, read_facts, writer_of
from dec.data.media.value_range import extent
from dec.data.records import Record, digest_of, label_origin, stamp_of
from dec.errors import DecError
from dec.utils.console import track, warn
from dec.utils.files import cache_folder, read_json, write_json
from dec.utils.hashing import array_digest
from dec.utils.threads import threaded_map

_CACHE_VERSION = 3  # raise it when a file's facts would come out differently
Facts = dict[str, Any]  # of one record: see `_inspect`


def all_facts(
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
    return "digest" in known and known["stamp"] == stamp_of(record)


def _save(path: Path, facts: dict[str, Facts]) -> None:
    try:
        write_json(path, facts, indent=None)
    except OSError as error:
        warn(f"Statistics cannot be cached in {path.parent} ({error.strerror}). Set $DEC_CACHE.")


def _inspect(record: Record, decoder: LabelDecoder | None) -> Facts:
    facts: Facts = {"stamp": stamp_of(record), "counts": []}
    problems = []
    try:
        pixels = read_pixels(record["file_name"])
        facts |= {"size": pixels.shape[:2], "pixels": array_digest(pixels)}
        if _is_flat(pixels):
            facts["is_flat"] = True
        if pixels.dtype != np.uint8:
            facts["extent"] = extent(pixels)
    except DecError as error:
        problems.append(str(error))
    if decoder:
        path, origin = record["sem_seg_file_name"], label_origin(record)
        try:
            label = decoder.read(path, None if problems else record["file_name"])
            facts |= _label_facts(path, label, decoder) | _prediction_facts(origin)
            if origin != path:  # a drawn file's bytes depend on the library that compressed them
                facts["drawn"] = array_digest(label)
        except DecError as error:
            problems.append(str(error).replace(path, origin))
        if not problems and label.shape != (size := facts["size"]):
            return {
                "mismatch": f"{origin} has the size {label.shape[1]} x {label.shape[0]}, but its "
                f"image {size[1]} x {size[0]}. Export both at one size."
            }
    return {"problems": problems} if problems else facts | {"digest": digest_of(record)}


def _is_flat(pixels: np.ndarray) -> bool:
    """Whether H x W x 3 values are one colour. A glance clears nearly every image."""
    return pixels[..., 0].size > 1 and all(
        (x == pixels[0, 0]).all() for x in (pixels[::16, ::16], pixels)
    )


def _label_facts(path: str, label: np.ndarray, decoder: LabelDecoder) -> Facts:
    facts: Facts = {"counts": np.trim_zeros(count_values(label)[:IGNORE], "b").tolist()}
    if colors := decoder.index_colors(path):
        facts["palette"] = list(colors.items())
    return facts


def _prediction_facts(path: str) -> Facts:
    if not path.lower().endswith(".png") or writer_of(path) not in (PREDICT, FUSE):
        return {}
    return {"is_prediction": not is_edited(path), "classes": read_facts(path).get("names")}
