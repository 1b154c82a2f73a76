"""The folder that `dec pick` writes and `dec correct` reads."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dec.classes import IGNORE, Classes, plain_name
from dec.data.label_files import count_values
from dec.data.media.listing import FOLDER_RECORD
from dec.data.own_folders import record_of
from dec.utils.hashing import array_digest, digest

PICK = "pick"  # the folder's kind. Its record has the `mask_digest` of each of the "predictions".
IMAGES, MASKS, LABELME = "images", "masks", "labelme"
CVAT_LABELS = "cvat-labels.json"


def is_pick(folder: Path) -> bool:
    return bool(record_of(folder, PICK))


def mask_digest(mask: np.ndarray, classes: Classes) -> str:
    """Of an H x W mask's meaning: a run may number its classes otherwise than the pick's model."""
    present = np.flatnonzero(count_values(mask)[:IGNORE])
    indices = dict(sorted((plain_name(classes.names[x]), x) for x in present))
    ranks = np.full(256, IGNORE, np.uint8)
    ranks[list(indices.values())] = range(len(indices))
    return digest([list(indices), array_digest(ranks[mask])])


def picks_in(places: Iterable[Path]) -> list[Path]:
    """The folders of `dec pick` that are these, or lie directly in them."""
    patterns = FOLDER_RECORD, f"*/{FOLDER_RECORD}"
    found = (
        x.parent.resolve() for place in places for p in patterns for x in sorted(place.glob(p))
    )
    return list(filter(is_pick, dict.fromkeys(found)))
