"""Colour alignment in CIELAB (Gómez et al., 2023)."""

import cv2
import numpy as np

from dec.data.decoded import DecodedCache
from dec.data.pool import Pool
from dec.utils.randomness import generator

_STATISTICS_BYTES = 2 * 3 * 4


def lab_statistics(image: np.ndarray) -> np.ndarray:
    """The means and the deviations of L, a and b in an H x W x 3 RGB image: 2 x 3."""
    return np.array(cv2.meanStdDev(_to_lab(image)), np.float32)[..., 0]


def align_lab(image: np.ndarray, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Move H x W x 3 RGB bytes from their `own` statistics to the `wanted` ones."""
    # A channel without variation, such as a and b of a grey image, is only shifted.
    gain = np.divide(wanted[1], own[1], out=np.ones(3, np.float32), where=own[1] > 0.1)
    rgb = cv2.cvtColor((_to_lab(image) - own[0]) * gain + wanted[0], cv2.COLOR_Lab2RGB)
    return cv2.convertScaleAbs(rgb.clip(0, 1), alpha=255)


class LabAlignment:
    """Aligns crops as if each whole source image had been aligned to one target image."""

    def __init__(self, sources: Pool, target: Pool, seed: int) -> None:
        self._sources, self._target = _Statistics(sources), _Statistics(target)
        self._partners = generator(seed, "lab").integers(len(target), size=len(sources))

    def __call__(self, crop: np.ndarray, index: int) -> np.ndarray:
        return align_lab(crop, self._sources[index], self._target[self._partners[index]])


class _Statistics:
    """Of each image in a pool, computed on first use and shared by the loader's workers."""

    def __init__(self, pool: Pool) -> None:
        shapes = np.full((len(pool), 1), _STATISTICS_BYTES)
        self._pool, self._cache = pool, DecodedCache(shapes, shapes.sum())

    def __getitem__(self, index: int) -> np.ndarray:
        def compute() -> np.ndarray:
            image = self._pool.read_image(index)
            return lab_statistics(image).ravel().view(np.uint8)

        return self._cache.get(index, compute).view(np.float32).reshape(2, 3)


def _to_lab(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
