"""Finding the same image again, though it has been compressed or resized on its way."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from dec.data.media.images import read_picture
from dec.data.memo import read_each

# A glance rules out nearly all pairs. A closer look tells apart what a fixed camera has filmed.
_GLANCE_SIDE, _GLANCE_LEVELS = 8, 4
_LOOK_SIDE, _LOOK_LEVELS = 64, 12


class KnownImages:
    """Image files, each of which is read once and then only if something resembles it."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths: list[str] = []
        glances: list[list[int]] = []
        for folder, files in _by_folder(paths):
            self.paths += files
            glances += read_each(_glance_at, files, folder).values()
        self._glances = np.array(glances, np.int16).reshape(-1, _GLANCE_SIDE**2)

    def copy_of(self, rgb: np.ndarray) -> str | None:
        """The path of a file that shows the same as these H x W x 3 bytes."""
        distances = np.abs(self._glances - _grey(rgb, _GLANCE_SIDE).ravel()).max(axis=1)
        similar = np.flatnonzero(distances <= _GLANCE_LEVELS)
        paths = (self.paths[index] for index in similar[np.argsort(distances[similar])])
        return next(
            (x for x in paths if are_copies(thumbnail(rgb), thumbnail(read_picture(x)))), None
        )

    def copies_among(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each of these files that is known, with the known one."""
        others = KnownImages(paths)
        for path, glance in zip(others.paths, others._glances, strict=True):
            is_similar = (np.abs(self._glances - glance).max(axis=1) <= _GLANCE_LEVELS).any()
            if is_similar and (known := self.copy_of(read_picture(path))):
                yield path, known


def thumbnail(rgb: np.ndarray) -> np.ndarray:
    return _grey(rgb, _LOOK_SIDE)


def are_copies(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two thumbnails differ by no more than compression or resizing makes them."""
    return bool(np.abs(first - second).max() <= _LOOK_LEVELS)


def _grey(rgb: np.ndarray, side: int) -> np.ndarray:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA).astype(np.int16)


def _glance_at(path: str) -> list[int]:
    return _grey(read_picture(path), _GLANCE_SIDE).ravel().tolist()


def _by_folder(paths: Iterable[str]) -> Iterable[tuple[Path, list[str]]]:
    folders: dict[Path, list[str]] = {}
    for path in dict.fromkeys(paths):
        folders.setdefault(Path(path).parent, []).append(path)
    return folders.items()
