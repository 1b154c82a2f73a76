"""The folder that `dec pick` writes and `dec correct` reads."""

from collections.abc import Iterable
from pathlib import Path

from dec.data.media.listing import FOLDER_RECORD
from dec.data.own_folders import record_of

PICK = "pick"  # the folder's kind. Its record has the digest of each of the "predictions".
IMAGES, MASKS, LABELME = "images", "masks", "labelme"
CVAT_LABELS = "cvat-labels.json"


def is_pick(folder: Path) -> bool:
    return bool(record_of(folder, PICK))


def picks_in(places: Iterable[Path]) -> list[Path]:
    """The folders of `dec pick` that are these, or lie directly in them."""
    patterns = FOLDER_RECORD, f"*/{FOLDER_RECORD}"
    found = (
        x.parent.resolve() for place in places for p in patterns for x in sorted(place.glob(p))
    )
    return list(filter(is_pick, dict.fromkeys(found)))
