"""The one label decoder, for training, scoring and checking alike."""

from functools import cached_property

import cv2
import numpy as np
from PIL.ImageFile import ImageFile

from dec.classes import IGNORE, Classes
from dec.data.carla import CARLA_ADVICE
from dec.data.encodings import BACKGROUND, BINARY_CLASSES, CHANNELS, Encoding, Meaning, Value, spell
from dec.data.label_files import count_values, is_array, look_up, read_array, refuse_lossy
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
_COLOR_ADVICE = (
    "For colours, list them under 'values' in dataset.yaml, or set 'encoding' to cityscapes-colors "
    "or, for CARLA's palette, to carla-0.9.14-colors, carla-0.9.10-colors or carla-0.9.9-colors."
)


class LabelDecoder:
    """Turns a dataset's label files into the indices of a recipe's classes.

    A coarser class decodes to its first member; `merged` lists the members of each.
    """

    def __init__(self, encoding: Encoding, classes: Classes) -> None:
        self.encoding, self.classes = encoding, classes
        self.merged: list[tuple[int, ...]] = []
        self.ids = self._class_indices() if encoding.is_class_indices else {}
        self.ids |= {value: self._index(meaning) for value, meaning in encoding.ids.items()}
        self.colors = {color: self._index(meaning) for color, meaning in encoding.colors.items()}
        self._has_alpha = any(len(color) == 4 for color in self.colors)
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
        if is_array(path):
            label = self._from_array(read_array(path), path)
        else:
            with open_image(path) as file:
                label = turn(self._decode(file, path), orientation(file))
        if image_path is not None:
            image = read_header(image_path)
            if image.orientation != 1 and self._fits_stored_pixels(path, label, image):
                return turn(label, image.orientation)
        return label

    def index_colors(self, path: str) -> dict[int, list[int]]:
        """The colour of each index in use, if the file's palette indices are read as its ids."""
        if is_array(path):
            return {}
        with open_image(path) as file:
            if file.mode not in ("P", "PA") or self.encoding.trusts_indices:
                return {}
            palette = _palette(file.getpalette() or [])
            used = np.flatnonzero(file.histogram()[:256])
        if self._reads_colors(palette[used]) or _is_grey(palette):
            return {}
        return dict(zip(used.tolist(), palette[used].tolist(), strict=True))

    def _fits_stored_pixels(self, path: str, label: np.ndarray, image: Header) -> bool:
        if not is_array(path) and (read_header(path).orientation != 1 or writer_of(path)):
            return False  # it is upright by now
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

    def _class_indices(self) -> dict[int, int]:
        count, first = len(self.classes), self.encoding.first_id
        # A correction may have added classes to the two.
        if self.encoding.is_binary and (count == 2 or self.classes.names[:2] == BINARY_CLASSES):
            black = self.classes.index(BACKGROUND, "") if BACKGROUND in self.classes else 0
            return {0: black, 255: 1 - black}
        return {0: IGNORE, IGNORE: IGNORE} | {index + first: index for index in range(count)}

    def _index(self, meaning: Meaning) -> int:
        meaning = tuple(x for name in meaning for x in self.encoding.in_classes(name, self.classes))
        if self.encoding.is_tools and not all(name in self.classes for name in meaning):
            return _UNLISTED
        members = tuple(self.classes.index(name, self.encoding.origin) for name in meaning)
        if len(set(members)) > 1:
            self.merged.append(members)
        return members[0] if members else IGNORE

    def _decode(self, file: ImageFile, path: str) -> np.ndarray:
        refuse_lossy(file, path)
        if self._has_alpha and file.mode in ("P", "PA", "LA", "L"):
            return self._from_array(np.asarray(file.convert("RGBA")), path)
        if file.mode in ("RGB", "RGBA"):
            is_deep = has_deep_values(file)
            return self._from_array(deep_values(file, path) if is_deep else np.asarray(file), path)
        values = np.asarray(file.getchannel(0) if file.mode in ("LA", "PA") else file)
        if file.mode in ("P", "PA"):
            return self._from_palette(values, file.getpalette() or [], path)
        if file.mode == "1":  # white is 255 in a viewer and 1 in the file
            white = 255 if self.ids.get(255, IGNORE) != IGNORE or not self.ids else 1
            values = np.where(values, white, 0).astype(np.uint8)
        return self._from_array(values, path)

    def _from_array(self, values: np.ndarray, path: str) -> np.ndarray:
        """From H x W ids or H x W x C colours."""
        if self._has_alpha and not self.encoding.channel:
            table: dict[Value, int] = dict([*self.ids.items(), *self.colors.items()])
            return self._checked(look_up(values, table, _UNLISTED), values, path)
        if values.ndim == 3:
            return self._from_rgb(values[..., :3], path)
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
            is_red = not rgb[..., 1:].any() and self.encoding.is_class_indices
            raise DecError(
                f"{path} is a colour label (it holds {_spell(rgb[colored][0])}), but "
                f"{self.encoding.origin} expects ids. "
                + (f"Only its red channel is used, as in CARLA's. {CARLA_ADVICE} " * is_red)
                + _COLOR_ADVICE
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
        elif values.dtype.kind != "f" and values.min() >= -1 and values.max() < 2**16:
            label = self._id_table.take(values)
            label[values == -1] = IGNORE
        else:
            ids = np.nan_to_num(values).clip(0, 2**16 - 1).astype(np.uint16)
            label = np.where(ids == values, self._id_table[ids], _UNLISTED)
            label[values == -1] = IGNORE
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
        value = values[unlisted][0].tolist()
        meaning = self.encoding.values.get(tuple(value) if isinstance(value, list) else value)
        if not meaning:
            raise unlisted_error(path, values[unlisted], self.encoding)
        name = next(x for x in meaning if x not in self.classes)
        raise DecError(
            f"{path} holds '{name}', by {self.encoding.origin}, which is not one of the run's "
            f"classes. Add it to CLASSES.NAMES, or say in dataset.yaml which class it is, as in "
            f"'classes: {{\"{name}\": ignore}}'."
        )


def unlisted_error(path: str, values: np.ndarray, encoding: Encoding) -> DecError:
    """For N ids or N x C colours that a table lacks."""
    examples = np.unique(values[:10_000], axis=0)
    spelt = "; ".join(map(_spell, examples[:5])) + ("; ..." if len(examples) > 5 else "")
    fix = "In dataset.yaml, list it under 'values'." if encoding.is_tools else encoding.advice
    if len(examples) > 30:
        fix = "So many suggest smoothed edges: export labels without antialiasing."
    what = "the value" if len(examples) == 1 else "the values"
    return DecError(f"{path} holds {what} {spelt}, which {encoding.origin} does not list. {fix}")


def _palette(flat: list[int]) -> np.ndarray:
    palette = np.zeros((256, 3), np.uint8)
    palette.flat[: len(flat)] = flat
    return palette


def _is_grey(palette: np.ndarray) -> bool:
    return bool((palette == palette[:, :1]).all())


def _spell(value: np.ndarray) -> str:
    return spell(tuple(np.atleast_1d(value).tolist()))
