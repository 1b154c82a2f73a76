"""Image files: finding, reading and writing them."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from dec.errors import DecError
from dec.utils.files import atomic

MAX_PIXELS = 128_000_000
# Pillow's own warning starts below our limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP")


@contextmanager
def open_image(path: str | Path) -> Iterator[ImageFile]:
    """Open an image's header. Any fault in the file, then or while decoding, is a `DecError`."""
    too_large = f"{path} is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise DecError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise DecError(too_large) from None
    except UnidentifiedImageError:
        raise DecError(
            f"{path} is empty, damaged or not an image. Copy it again, or remove it."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if reason := getattr(error, "strerror", None):
            raise DecError(f"{path} cannot be read: {reason}.") from None
        raise DecError(
            f"{path} is truncated or damaged ({error}). Copy it again, or remove it."
        ) from None


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that the decoded pixels still need."""
    # Pillow turns a TIFF by itself, and would decode a whole PNG in search of EXIF data.
    if image.format == "TIFF" or "exif" not in image.info:
        return 1
    value = image.getexif().get(ExifTags.Base.Orientation)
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


def upright_size(image: Image.Image) -> tuple[int, int]:
    """(height, width) as a viewer shows the image."""
    return image.size if orientation(image) >= 5 else (image.height, image.width)


def read_picture(path: str | Path, window: tuple[slice, slice] | None = None) -> np.ndarray:
    """An upright H x W x 3 array of RGB bytes, whatever the file's mode. Alpha is dropped.

    A `window` of (rows, columns), with starts and stops inside the image, is quicker to read.
    """
    with open_image(path) as image:
        if image.mode == "F":
            raise DecError(f"{path} holds floating-point values. Save it with 8 or 16 bits.")
        if window is None or orientation(image) != 1:
            exif_orientation = orientation(image)
            return turn(_rgb(image), exif_orientation)[window or ...]
        rows, columns = window
        if image.format == "PNG" and not {"interlace", "loop"} & image.info.keys():
            image = _first_rows(path, rows.stop)
        return _rgb(image.crop((columns.start, rows.start, columns.stop, rows.stop)))


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        grey = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    image.info.pop("transparency", None)
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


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
