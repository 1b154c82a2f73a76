"""A run's own copy of its corrections, so that later edits and later rounds lose none."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from dec.classes import IGNORE, Classes
from dec.data.corrections.gathering import CorrectedImage
from dec.data.media.images import write_png
from dec.data.own_folders import record_of, save_image, unused_name
from dec.utils.files import write_text

CORRECTIONS = "corrections"  # the folder's name, and its kind


def is_store(name: str) -> bool:
    return Path(name).is_absolute() and bool(record_of(Path(name), CORRECTIONS))


def write_store(
    folder: Path, images: Sequence[CorrectedImage], classes: Classes, value_range: Sequence[float]
) -> list[str]:
    """Write a plain dataset, with deep images as the bytes that the model sees.

    Returns the images' names there.
    """
    taken, names = set[str](), []
    for image in images:
        names.append(name := unused_name(image.name, taken))
        save_image(folder / "images", name, image.image(), image.record["file_name"])
        write_png(folder / "labels" / f"{name}.png", image.label())
    description: dict[str, object] = {"values": dict(enumerate(classes.names)) | {IGNORE: "ignore"}}
    if value_range:
        description["range"] = list(value_range)
    write_text(folder / "dataset.yaml", yaml.safe_dump(description, allow_unicode=True))
    return names
