"""Finding the same image again, though it has been compressed or resized on its way."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from dec.data.media.images import read_header, read_picture
from dec.data.memo import read_each

# A glance rules out nearly all pairs. A closer look tells apart what a fixed camera has filmed.
_GLANCE_SIDE, _GLANCE_LEVELS = 8, 4
_LOOK_SIDE, _LOOK_LEVELS = 64, 12


class KnownImages:
    """Image files, each of which is read once and then only if something resembles it."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths: list[str] = []
        facts: list[tuple[bool, list[int]]] = []
        for folder, files in _by_folder(paths):
            self.paths += files
            facts += read_each(_depth_and_glance, files, folder).values()
        self._is_deep = np.array([is_deep for is_deep, _ in facts], bool)
        self._glances = np.array([x for _, x in facts], np.int16).reshape(-1, _GLANCE_SIDE**2)

    def copy_of(self, rgb: np.ndarray) -> str | None:
        """The path of a file that shows the same as these H x W x 3 bytes."""
        for index in self._similar(_grey(rgb, _GLANCE_SIDE).ravel()):
            known, own = (thumbnail(x).ravel() for x in (read_picture(self.paths[index]), rgb))
            if _distances(known[None], own, self._is_deep[[index]])[0] <= _LOOK_LEVELS:
                return self.paths[index]
        return None

    def copies_among(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each of these files that is known, with the known one."""
        others = KnownImages(paths)
        for path, glance in zip(others.paths, others._glances, strict=True):
            if self._similar(glance) and (known := self.copy_of(read_picture(path))):
                yield path, known

    def _similar(self, glance: np.ndarray) -> list[int]:
        """The most similar first."""
        distances = _distances(self._glances, glance, self._is_deep)
        similar = np.flatnonzero(distances <= _GLANCE_LEVELS)
        return similar[np.argsort(distances[similar])].tolist()


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    return _grey(rgb, _LOOK_SIDE)


def are_copies(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two thumbnails differ by no more than compression or resizing makes them."""
    return bool(np.abs(first - second).max() <= _LOOK_LEVELS)


def _distances(known: np.ndarray, other: np.ndarray, is_deep: np.ndarray) -> np.ndarray:
    """The greatest difference of P grey values from each of N x P known ones.

    A deep file's copy is in bytes of any range, so there brightness and contrast do not count.
    """
    differences = (known - other).astype(np.float32)
    deep, own = (x - x.mean(axis=-1, keepdims=True) for x in (known[is_deep], other))
    gain = np.sqrt(np.maximum(deep.std(axis=1, keepdims=True), 1) / max(own.std(), 1))
    differences[is_deep] = deep / gain - own * gain
    return np.abs(differences).max(axis=1)


def _grey(rgb: np.ndarray, side: int) -> np.ndarray:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA).astype(np.int16)


def _depth_and_glance(path: str) -> tuple[bool, list[int]]:
    return read_header(path).is_deep, _grey(read_picture(path), _GLANCE_SIDE).ravel().tolist()


def _by_folder(paths: Iterable[str]) -> Iterable[tuple[Path, list[str]]]:
    folders: dict[Path, list[str]] = {}
    for path in dict.fromkeys(paths):
        folders.setdefault(Path(path).parent, []).append(path)
    return folders.items()
