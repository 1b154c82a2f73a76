"""Reading a record's files, which must still be those that were surveyed."""

from typing import Any

import numpy as np

from dec.data.media.images import read_picture
from dec.errors import DecError
from dec.utils.hashing import file_digest, file_stamp

# Detectron2's dataset dict: "file_name", "image_id" (the image's name), "dataset", and
# "sem_seg_file_name" when labels were asked for, with a "label_origin" if that file was drawn from
# another. A survey adds the files' "stamp" and "digest", and a "value_range" if the image has more
# than 8 bits.
Record = dict[str, Any]


def read_record_image(record: Record, window: tuple[slice, slice] | None = None) -> np.ndarray:
    """H x W x 3 RGB bytes."""
    image = read_picture(record["file_name"], window, record.get("value_range"))
    refuse_changed(record)
    return image


def refuse_changed(record: Record) -> None:
    """Call it after reading: a result would else be kept under the key of other data."""
    is_touched = "stamp" in record and stamp_of(record) != record["stamp"]
    if is_touched and digest_of(record) != record["digest"]:
        raise DecError(
            f"{' or '.join(_paths(record))} has changed since the command began. Restore it "
            "and the same command continues, or start again with --overwrite."
        )


def label_origin(record: Record) -> str:
    """The label's file as the user knows it."""
    return str(record.get("label_origin", record["sem_seg_file_name"]))


def stamp_of(record: Record) -> str:
    try:
        return " ".join(map(file_stamp, _paths(record)))
    except OSError:
        return ""


def digest_of(record: Record) -> str:
    return "".join(map(file_digest, _paths(record)))


def _paths(record: Record) -> list[str]:
    return [record[key] for key in ("file_name", "sem_seg_file_name") if key in record]
