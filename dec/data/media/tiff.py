"""Scientific TIFF files, whose depths, bands and pages Pillow does not read."""

import logging
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from dec.errors import DecError
from dec.geometry import Size

_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets our one line


def is_tiff(path: str | Path) -> bool:
    if not str(path).lower().endswith((".tif", ".tiff")) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:  # some cameras give other formats that suffix
        return file.read(2) in (b"II", b"MM")


def read_tags(path: str | Path) -> tuple[Size, int, bool]:
    """The stored size, the EXIF orientation, and whether the values do not fit in bytes."""
    with _only_page(path) as page:
        turn = int(page.tags.valueof("Orientation", 1))
        size = page.imagelength, page.imagewidth
        return size, turn if 1 <= turn <= 8 else 1, _is_deep(page)


def read_bands(path: str | Path) -> np.ndarray | None:
    """H x W or H x W x 3 stored values; None for an ordinary file, whose colours Pillow knows."""
    with _only_page(path) as page:
        bands = page.samplesperpixel - sum(extra in _ALPHA for extra in page.extrasamples)
        is_grey = page.photometric == PHOTOMETRIC.MINISBLACK
        if not (is_grey or page.photometric == PHOTOMETRIC.RGB):
            return None
        if bands not in (1, 3) and (is_grey or page.samplesperpixel > 4):
            raise DecError(
                f"{path} has {page.samplesperpixel} bands, and a network reads 1 or 3. Save the "
                "three that it should see as an RGB image."
            )
        if not _is_deep(page) and (bands == 1 or not is_grey):
            return None
        values = page.asarray()
        if "S" not in page.axes:
            return values
        return np.moveaxis(values, page.axes.index("S"), -1)[..., slice(3) if bands > 1 else 0]


def _is_deep(page: TiffPage) -> bool:
    return page.dtype not in (np.uint8, np.bool_)


@contextmanager
def _only_page(path: str | Path) -> Iterator[TiffPage]:
    try:
        with tifffile.TiffFile(path) as file:
            # Thumbnails, the levels of a pyramid and masks are not pages.
            pages = [x for x in file.pages if not (x.aspage().is_reduced or x.aspage().is_mask)]
            if (count := max(len(pages), file.pages.first.imagedepth)) > 1:
                raise DecError(f"{path} has {count:,} pages. Save each page as a file of its own.")
            yield file.pages.first
    except (struct.error, TypeError) as error:  # a header that is cut short
        raise ValueError(error) from None
