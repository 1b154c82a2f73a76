"""Picture files: finding, reading and writing them."""

import io
import os
import unicodedata
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from dec.errors import DecError
from dec.files import atomic

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"})
MAX_PIXELS = 128_000_000
# Pillow's own warning starts below our limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP")
_LITTER_FOLDERS = frozenset({"__MACOSX", "@eaDir"})


def find_files(
    folder: Path, suffixes: Collection[str] = PICTURE_SUFFIXES, skip: Collection[str] = ()
) -> list[tuple[str, str]]:
    """The sorted (name, path) of each file below a folder; none if the folder is absent.

    A name is the path below the folder without the suffix. Hidden files are passed over, and so
    are the top-level folders in `skip`.
    """
    found: list[tuple[str, str]] = []

    def visit(path: str, prefix: str, ancestors: frozenset[str]) -> None:
        if (real := os.path.realpath(path)) in ancestors:  # a link that leads in a circle
            return
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _LITTER_FOLDERS:
                    continue
                stem, suffix = os.path.splitext(entry.name)
                if entry.is_dir():
                    if prefix + entry.name not in skip:
                        visit(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
                elif suffix.lower() in suffixes:
                    found.append((prefix + stem, entry.path))

    if folder.is_dir():
        visit(str(folder), "", frozenset())
    return sorted(found)


def by_name(files: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Index paths by name, refusing two files of one name, such as a.jpg and a.png."""
    paths: dict[str, str] = {}
    for name, path in files:
        if paths.setdefault(name, path) != path:
            raise DecError(f"{paths[name]} and {path} have the same name, '{name}'. Rename one.")
    return paths


def pairing_key(name: str) -> str:
    """macOS stores accents in file names apart from their letters; other systems join them."""
    return unicodedata.normalize("NFC", name)


@contextmanager
def open_picture(path: str | Path) -> Iterator[ImageFile]:
    """Open a picture's header. Any fault in the file, then or while decoding, is a `DecError`."""
    too_large = f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise DecError(too_large)
            yield picture
    except Image.DecompressionBombError:
        raise DecError(too_large) from None
    except UnidentifiedImageError:
        raise DecError(
            f"{path} is empty, damaged or not a picture. Copy it again, or remove it."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if reason := getattr(error, "strerror", None):
            raise DecError(f"{path} cannot be read: {reason}.") from None
        raise DecError(
            f"{path} is truncated or damaged ({error}). Copy it again, or remove it."
        ) from None


def orientation(picture: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that the decoded pixels still need."""
    # Pillow turns a TIFF by itself, and would decode a whole PNG in search of EXIF data.
    if picture.format == "TIFF" or "exif" not in picture.info:
        return 1
    value = picture.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def turn(pixels: np.ndarray, exif_orientation: int) -> np.ndarray:
    """Turn H x W (x C) pixels upright."""
    if exif_orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if exif_orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if exif_orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def upright_size(picture: Image.Image) -> tuple[int, int]:
    """(height, width) as a viewer shows the picture."""
    return picture.size if orientation(picture) >= 5 else (picture.height, picture.width)


def read_picture(path: str | Path, window: tuple[slice, slice] | None = None) -> np.ndarray:
    """An upright H x W x 3 array of RGB bytes, whatever the file's mode. Alpha is dropped.

    A `window` of (rows, columns), with starts and stops inside the picture, is quicker to read.
    """
    with open_picture(path) as picture:
        if picture.mode == "F":
            raise DecError(f"{path} holds floating-point values. Save it with 8 or 16 bits.")
        if window is None or orientation(picture) != 1:
            exif_orientation = orientation(picture)
            return turn(_rgb(picture), exif_orientation)[window or ...]
        rows, columns = window
        if picture.format == "PNG" and not {"interlace", "loop"} & picture.info.keys():
            picture = _first_rows(path, rows.stop)
        return _rgb(picture.crop((columns.start, rows.start, columns.stop, rows.stop)))


def _rgb(picture: Image.Image) -> np.ndarray:
    if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        grey = (np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    picture.info.pop("transparency", None)
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _first_rows(path: str | Path, count: int) -> ImageFile:
    """A PNG's rows are compressed in order, so with a smaller height its decoding stops early."""
    data = bytearray(Path(path).read_bytes())
    data[20:24] = count.to_bytes(4, "big")  # in IHDR, always the first chunk; then its checksum
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4, "big")
    return Image.open(io.BytesIO(data), formats=["PNG"])


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write H x W grey or H x W x 3 RGB bytes, atomically."""
    _, encoded = cv2.imencode(".png", pixels if pixels.ndim == 2 else pixels[..., ::-1])
    with atomic(path, sync=False) as temporary:
        temporary.write_bytes(encoded.tobytes())


def overlay(rgb: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Two H x W x 3 pictures, half and half."""
    return cv2.addWeighted(rgb, 0.5, colors, 0.5, 0)


def contact_sheet(pictures: list[np.ndarray], columns: int, width: int) -> np.ndarray:
    """H x W x 3 pictures of at most `width`, in rows of so many."""
    return tile([pictures[at : at + columns] for at in range(0, len(pictures), columns)], [], width)


def tile(rows: list[list[np.ndarray]], captions: list[str], width: int) -> np.ndarray:
    """Lay H x W x 3 pictures out in a grid of captioned columns, each `width` pixels wide."""
    gap, header = 4, 26 if captions else 0
    heights = [max(len(picture) for picture in row) + gap for row in rows]
    shape = (header + gap + sum(heights), gap + max(map(len, rows)) * (width + gap), 3)
    sheet = np.full(shape, 32, np.uint8)
    for column, caption in enumerate(captions):
        corner = (column * (width + gap) + 2 * gap, header - gap)
        cv2.putText(sheet, caption, corner, 0, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    for top, row in zip(header + gap + np.cumsum([0, *heights[:-1]]), rows, strict=True):
        for column, picture in enumerate(row):
            left = gap + column * (width + gap)
            sheet[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return sheet
