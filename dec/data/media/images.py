"""Image files of any format, depth and orientation."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from dec.data.media import tiff
from dec.data.media.value_range import ValueRange, choose_range, extent, to_bytes
from dec.errors import DecError
from dec.geometry import Size
from dec.utils.files import atomic

MAX_PIXELS = 128_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "PPM", "GIF", "AVIF", "HEIF", "JPEG2000", "TGA")

# Pillow's own warning starts below our limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
pillow_heif.register_heif_opener()


@dataclass(frozen=True)
class Header:
    """What a file says of its pixels."""

    stored_size: Size
    orientation: int  # EXIF's, 1 to 8: the turn from the stored pixels to the upright image
    is_deep: bool  # its values do not fit in bytes

    @property
    def size(self) -> Size:
        """As a viewer shows the image."""
        return self.stored_size[::-1] if self.orientation >= 5 else self.stored_size


def read_picture(
    path: str | Path,
    window: tuple[slice, slice] | None = None,
    value_range: ValueRange | None = None,
) -> np.ndarray:
    """An upright H x W x 3 array of RGB bytes, whatever the file's format. Alpha is dropped.

    Args:
        window: (rows, columns), with starts and stops inside the image. It is quicker to read.
        value_range: black and white in a file of more than 8 bits; by default, from the file.
    """
    pixels = read_pixels(path, window)
    if pixels.dtype == np.uint8:
        return pixels
    return to_bytes(
        pixels, value_range or choose_range([extent(read_pixels(path) if window else pixels)])
    )


def read_pixels(path: str | Path, window: tuple[slice, slice] | None = None) -> np.ndarray:
    """Upright H x W x 3 RGB values, at the file's own depth."""
    if tiff.is_tiff(path):
        header = read_header(path)
        with naming_faults(path):
            if (bands := tiff.read_bands(path)) is not None:
                return turn(_three_channels(bands), header.orientation)[window or ...]
    with open_image(path) as file:
        exif_orientation = orientation(file)
        if has_deep_values(file):
            return turn(_three_channels(deep_values(file, path)), exif_orientation)[window or ...]
        if window is None or exif_orientation != 1:
            return turn(_rgb(file), exif_orientation)[window or ...]
        rows, columns = window
        if file.format == "PNG" and not {"interlace", "loop"} & file.info.keys():
            file = _first_rows(path, rows.stop)
        return _rgb(file.crop((columns.start, rows.start, columns.stop, rows.stop)))


def read_header(path: str | Path) -> Header:
    if tiff.is_tiff(path):
        with naming_faults(path):
            header = Header(*tiff.read_tags(path))
        check_size(path, header.stored_size)
        return header
    with open_image(path) as file:
        return Header((file.height, file.width), orientation(file), has_deep_values(file))


@contextmanager
def open_image(path: str | Path) -> Iterator[ImageFile]:
    """Open a file with Pillow. Any fault in it, then or while decoding, is a `DecError`."""
    with naming_faults(path), Image.open(path, formats=_FORMATS) as file:
        check_size(path, file.size)
        # A phone's JPEG or HEIC holds previews and depth maps beside its one photo.
        if file.format in ("PNG", "WEBP", "GIF", "AVIF") and getattr(file, "is_animated", False):
            raise DecError(f"{path} is an animation. Save it as a video, or its frames as images.")
        yield file


def orientation(file: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that the pixels which Pillow decodes still need."""
    # Pillow turns a TIFF by itself, and would decode a whole PNG in search of EXIF data.
    if file.format == "TIFF" or not file.info.get("exif"):
        return 1
    value = file.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def has_deep_values(file: ImageFile) -> bool:
    if file.format == "PPM" and file.tile[0].codec_name.startswith("ppm") and file.mode != "1":
        return file.tile[0].args[-1] > 255  # type: ignore[index, operator]
    is_deep_color = file.format in ("PNG", "TIFF") and any(";16" in str(x.args) for x in file.tile)
    return is_deep_color or file.mode.startswith(("I", "F"))


def deep_values(file: ImageFile, path: str | Path) -> np.ndarray:
    """H x W grey or H x W x 3 RGB values, as they are stored."""
    if file.mode.startswith(("I", "F")):
        return np.asarray(file)
    # Pillow keeps only the high byte of 16-bit colour.
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("its pixels do not decode")
    return pixels[..., 2::-1]


def turn(pixels: np.ndarray, exif_orientation: int) -> np.ndarray:
    """Turn H x W (x C) pixels upright."""
    if exif_orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if exif_orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if exif_orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _first_rows(path: str | Path, count: int) -> ImageFile:
    """A PNG's rows are compressed in order, so with a smaller height its decoding stops early."""
    data = bytearray(Path(path).read_bytes())
    data[20:24] = count.to_bytes(4, "big")  # in IHDR, always the first chunk; then its checksum
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4, "big")
    return Image.open(io.BytesIO(data), formats=["PNG"])


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write H x W grey or H x W x 3 RGB bytes as data, without the mark of an output."""
    _, encoded = cv2.imencode(".png", pixels if pixels.ndim == 2 else pixels[..., ::-1])
    with atomic(path, sync=False) as temporary:
        temporary.write_bytes(encoded.tobytes())


@contextmanager
def naming_faults(path: str | Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError:
        raise DecError(
            f"{path} is empty, damaged or not an image. Copy it again, or remove it."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, LookupError) as error:
        if reason := getattr(error, "strerror", None):
            raise DecError(f"{path} cannot be read: {reason}.") from None
        raise DecError(
            f"{path} is truncated or damaged ({str(error).strip()}). Copy it again, or remove it."
        ) from None


def check_size(path: str | Path, size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large(path)


def _too_large(path: str | Path) -> DecError:
    megapixels = MAX_PIXELS // 10**6
    return DecError(f"{path} is larger than the limit of {megapixels} megapixels. Shrink it.")


def _three_channels(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 3 else np.dstack([values] * 3)


def _rgb(image: Image.Image) -> np.ndarray:
    image.info.pop("transparency", None)
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
