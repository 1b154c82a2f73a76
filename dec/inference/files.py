"""`dec predict`: from picture files to mask files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from detectron2.data import DatasetCatalog
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dec.console import say, track
from dec.data import get_datasets, read_picture
from dec.data.folder import find_images
from dec.data.pictures import by_name, open_picture
from dec.data.video import VIDEO_SUFFIXES
from dec.errors import DecError
from dec.files import atomic
from dec.inference.predictor import Predictor
from dec.parallel import threaded_map

_SOFTWARE = "dec predict"  # in each mask's metadata


def predict_files(predictor: Predictor, inputs: Sequence[str], output: Path) -> int:
    """Write `<output>/<name>.png` for each picture. Returns how many could not be read."""
    found = [item for given in inputs for item in _pictures(given)]
    # An output folder inside the input holds the masks of an earlier call.
    inside = f"{output.resolve()}{os.sep}"
    earlier = {p for _, p in found if os.path.realpath(p).startswith(inside) and _is_our_mask(p)}
    pictures = by_name((name, path) for name, path in found if path not in earlier)
    _refuse_to_replace_others(pictures, output)
    failures = 0

    def predictions() -> Iterator[tuple[Path, np.ndarray]]:
        nonlocal failures
        loaded = zip(pictures, threaded_map(_read, pictures.values(), threads=2), strict=True)
        for name, picture in track(loaded, "predicting", len(pictures)):
            if isinstance(picture, DecError):
                say(f"error: {picture}", "red")
                failures += 1
            else:
                yield output / f"{name}.png", predictor(picture)

    for _ in threaded_map(lambda item: _write_mask(*item), predictions(), threads=2):
        pass
    say(f"Wrote {len(pictures) - failures:,} of {len(pictures):,} masks to {output}")
    return failures


def _read(path: str) -> np.ndarray | DecError:
    try:
        return read_picture(path)
    except DecError as error:
        return error


def _pictures(given: str) -> list[tuple[str, str]]:
    """The (name, path) of the pictures of a file, a folder or a catalog dataset."""
    path = Path(given).expanduser()
    if path.suffix.lower() in VIDEO_SUFFIXES:
        raise DecError(f"{path} is a video, and prediction takes pictures. Save its frames first.")
    if path.is_file():
        return [(path.stem, str(path))]
    if path.is_dir():
        found = find_images(path)
        if not found:
            raise DecError(f"{path} has no pictures (JPEG, PNG, WebP, TIFF, BMP).")
        return found
    if given not in DatasetCatalog:
        raise DecError(f"There is no picture, folder or catalog dataset named '{given}'.")
    records = [r for dataset in get_datasets(given) for r in dataset.listing(False).records]
    return [(record["image_id"], record["file_name"]) for record in records]


def _write_mask(path: Path, mask: np.ndarray) -> None:
    signature = PngInfo()
    signature.add_text("Software", _SOFTWARE)
    with atomic(path, sync=False) as temporary:
        Image.fromarray(mask).save(temporary, "PNG", pnginfo=signature, compress_level=1)


def _is_our_mask(path: str | Path) -> bool:
    try:
        with open_picture(path) as picture:
            return picture.info.get("Software") == _SOFTWARE
    except DecError:
        return False


def _refuse_to_replace_others(pictures: dict[str, str], output: Path) -> None:
    """A mask has the name of its picture and of its label, so a slip could destroy either."""
    for path in (output / f"{name}.png" for name in pictures):
        if path.exists() and not _is_our_mask(path):
            raise DecError(
                f"{path} would be replaced, and it is not an earlier prediction. Choose another "
                "output folder."
            )
