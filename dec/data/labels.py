"""The one label decoder, for training, scoring and checking alike."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from dec.classes import IGNORE, Classes
from dec.data.encodings import CHANNELS, Encoding, Meaning
from dec.data.media.images import (
    Header,
    deep_values,
    has_deep_values,
    open_image,
    orientation,
    read_header,
    turn,
)
from dec.data.media.provenance import writer_of
from dec.errors import DecError

_UNLISTED = 254  # free, because there are at most 254 classes


class LabelDecoder:
    """Turns a dataset's label files into the indices of a recipe's classes.

    A coarser class decodes to its first member; `merged` lists the members of each.
    """

    def __init__(self, encoding: Encoding, classes: Classes) -> None:
        self.encoding, self.classes = encoding, classes
        self.merged: list[tuple[int, ...]] = []
        self.ids = {value: self._index(meaning) for value, meaning in encoding.ids.items()}
        if encoding.is_class_indices:
            self.ids = {index: index for index in [*range(len(classes)), IGNORE]}
        self.colors = {color: self._index(meaning) for color, meaning in encoding.colors.items()}
        self._id_table = np.full(2**16, _UNLISTED, np.uint8)
        self._id_table[list(self.ids)] = list(self.ids.values())

    @property
    def signature(self) -> list[object]:
        """Plain data that is equal for two decoders that decode alike."""
        tables = [sorted(self.ids.items()), sorted(self.colors.items())]
        turned = ["stored"] if self.encoding.drawn_on == "stored" else []
        return [*tables, self.encoding.channel, self.merged, len(self.classes), *turned]

    def read(self, path: str, image_path: str | None = None) -> np.ndarray:
        """Decode a label file to H x W bytes, upright.

        Some tools label a rotated photo as it is stored. With `image_path`, such a label is turned
        as the photo is.
        """
        with open_image(path) as file:
            label = turn(self._decode(file, path), orientation(file))
        if image_path is not None:
            image = read_header(image_path)
            if image.orientation != 1 and self._fits_stored_pixels(path, label, image):
                return turn(label, image.orientation)
        return label

    def index_colors(self, path: str) -> dict[int, list[int]]:
        """The colour of each index in use, if the file's palette indices are read as its ids."""
        with open_image(path) as file:
            if file.mode not in ("P", "PA") or self.encoding.trusts_indices:
                return {}
            palette = _palette(file.getpalette() or [])
            used = np.flatnonzero(file.histogram()[:256])
        if self._reads_colors(palette[used]) or _is_grey(palette):
            return {}
        return dict(zip(used.tolist(), palette[used].tolist(), strict=True))

    def _fits_stored_pixels(self, path: str, label: np.ndarray, image: Header) -> bool:
        if read_header(path).orientation != 1 or writer_of(path):  # it is upright by now
            return False
        if image.size != image.stored_size:
            return label.shape == image.stored_size
        if self.encoding.drawn_on is None:
            raise DecError(
                f"{path}: its image has EXIF orientation {image.orientation}, and the label fits "
                "it both upright and as it is stored. Write 'labels_drawn_on: upright' or "
                "'labels_drawn_on: stored' in dataset.yaml, and look at the sheet of `dec check`."
            )
        return self.encoding.drawn_on == "stored"

    def _reads_colors(self, used: np.ndarray) -> bool:
        """Whether a palette label with these N x 3 colours in use is read by them."""
        return bool(self.colors) and (not self.ids or all(tuple(c) in self.colors for c in used))

    def _index(self, meaning: Meaning) -> int:
        if self.encoding.is_standard:
            meaning = tuple(name for name in meaning if name in self.classes)
        members = tuple(self.classes.index(name, self.encoding.origin) for name in meaning)
        if len(set(members)) > 1:
            self.merged.append(members)
        return members[0] if members else IGNORE

    def _decode(self, file: ImageFile, path: str) -> np.ndarray:
        if lossy := _lossy_format(file, path):
            raise DecError(
                f"{path} is {lossy} label, whose values have been altered. Export it again "
                "from its origin as PNG."
            )
        if file.mode in ("RGB", "RGBA"):
            rgb = deep_values(file, path) if has_deep_values(file) else np.asarray(file)[..., :3]
            return self._from_rgb(rgb, path)
        values = np.asarray(file.getchannel(0) if file.mode in ("LA", "PA") else file)
        if file.mode in ("P", "PA"):
            return self._from_palette(values, file.getpalette() or [], path)
        if file.mode == "1":  # white is 255 in a viewer and 1 in the file
            white = 255 if self.ids.get(255, IGNORE) != IGNORE or not self.ids else 1
            values = np.where(values, white, 0).astype(np.uint8)
        if not self.ids:
            return self._from_colors(np.dstack([values] * 3), path)
        return self._from_ids(values, path)

    def _from_rgb(self, rgb: np.ndarray, path: str) -> np.ndarray:
        if self.encoding.channel:
            return self._from_ids(rgb[..., CHANNELS.index(self.encoding.channel)], path)
        if self.colors:
            return self._from_colors(rgb, path)
        colored = (rgb[..., 0] != rgb[..., 1]) | (rgb[..., 0] != rgb[..., 2])
        if colored.any():
            raise DecError(
                f"{path} is a colour label (it holds {_spell(rgb[colored][0])}), but "
                f"{self.encoding.origin} expects ids. {self.encoding.advice}"
            )
        return self._from_ids(rgb[..., 0], path)

    def _from_palette(self, indices: np.ndarray, flat_palette: list[int], path: str) -> np.ndarray:
        palette, used = _palette(flat_palette), np.flatnonzero(count_values(indices))
        if self._reads_colors(palette[used]):
            return self._from_colors(palette[indices], path)
        # PNG optimisers store a grey label as a palette of its greys, in any order.
        greys = palette[:, 0]
        if _is_grey(palette):
            by_index, by_grey = self._id_table[used], self._id_table[greys[used]]
            if _UNLISTED not in by_grey and (by_index != by_grey).any():
                if _UNLISTED in by_index:
                    return self._from_ids(greys[indices], path)
                raise DecError(
                    f"{path} is ambiguous: its palette indices {used[:5].tolist()} and their grey "
                    f"levels {greys[used][:5].tolist()} are both valid values. Save it without a "
                    "palette, or list only the values meant in dataset.yaml."
                )
        return self._from_ids(indices, path)

    def _from_ids(self, values: np.ndarray, path: str) -> np.ndarray:
        if values.dtype == np.uint8:
            label = cv2.LUT(values, self._id_table[:256])
        else:
            ids = np.nan_to_num(values).clip(0, 2**16 - 1).astype(np.uint16)
            label = np.where(ids == values, self._id_table[ids], _UNLISTED)
        return self._checked(label, values, path)

    def _from_colors(self, rgb: np.ndarray, path: str) -> np.ndarray:
        if rgb.dtype != np.uint8:
            rgb = (rgb.astype(np.uint16) >> 8).astype(np.uint8)
        packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0] & 0xFFFFFF
        return self._checked(self._color_table.take(packed), rgb, path)

    @cached_property
    def _color_table(self) -> np.ndarray:
        table = np.full(2**24, _UNLISTED, np.uint8)
        greys = {(value,) * 3: index for value, index in self.ids.items() if value < 256}
        for (red, green, blue), index in [*greys.items(), *self.colors.items()]:
            table[red | green << 8 | blue << 16] = index
        return table

    def _checked(self, label: np.ndarray, values: np.ndarray, path: str) -> np.ndarray:
        unlisted = label == _UNLISTED
        if not unlisted.any():
            return label
        examples = np.unique(values[unlisted][:10_000], axis=0)
        spelt = "; ".join(map(_spell, examples[:5])) + ("; ..." if len(examples) > 5 else "")
        fix = self.encoding.advice
        if len(examples) > 30:
            fix = "So many suggest smoothed edges: export labels without antialiasing."
        what = "the value" if len(examples) == 1 else "the values"
        raise DecError(
            f"{path} holds {what} {spelt}, which {self.encoding.origin} does not list. {fix}"
        )


def count_values(mask: np.ndarray) -> np.ndarray:
    """The 256 counts of the values in H x W bytes."""
    return np.array(Image.fromarray(mask).histogram())


def _palette(flat: list[int]) -> np.ndarray:
    palette = np.zeros((256, 3), np.uint8)
    palette.flat[: len(flat)] = flat
    return palette


def _is_grey(palette: np.ndarray) -> bool:
    return bool((palette == palette[:, :1]).all())


def _lossy_format(file: ImageFile, path: str) -> str:
    if file.format in ("JPEG", "MPO") or "jpeg" in str(file.info.get("compression")):
        return "a JPEG"
    if file.format == "WEBP":  # Pillow does not say, but the name of the pixels' chunk does
        content, at = Path(path).read_bytes(), 12
        while at < len(content) and not content.startswith(b"VP8L", at):
            at += 8 + (int.from_bytes(content[at + 4 : at + 8], "little") + 1) // 2 * 2
        return "" if at < len(content) else "a lossy WebP"
    if file.format in ("AVIF", "HEIF", "JPEG2000"):
        return f"a lossy {file.format}"
    return "a CMYK" if file.mode == "CMYK" else ""


def _spell(value: np.ndarray) -> str:
    return ",".join(str(part) for part in np.atleast_1d(value).tolist())
