"""What scoring saw in each image, kept so that the report and comparisons need not predict."""

import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from dec.geometry import Resize, Size, resize
from dec.utils.files import atomic

SCORED_FILES = "scored-*.npz"  # in a stage's folder, by the key of their scores
_THUMBNAIL = Resize((480, 480))


@dataclass
class ScoredImages:
    """One model on N labelled images, over C scored classes."""

    names: list[str]
    titles: list[str]  # of the classes
    in_mean: np.ndarray  # C: whether the mIoU counts the class
    counts: np.ndarray  # N x 3 x C: the pixels that are both true and predicted, true, predicted
    confusion: np.ndarray  # C x (C + 1), as `SegmentationEvaluator.by_class` gives it
    thumbnails: list[bytes]  # for each image, `pack`ed masks; empty if none were kept

    @property
    def wrong_shares(self) -> np.ndarray:
        """For each image, the share of its labelled pixels that are wrong; NaN if it has none."""
        hits, true, _ = self.counts.sum(axis=2).T
        with np.errstate(invalid="ignore"):
            return 1 - hits / true

    def counts_of(self, names: Sequence[str]) -> np.ndarray:
        rows = {name: row for row, name in enumerate(self.names)}
        return self.counts[[rows[name] for name in names]]

    def save(self, path: Path) -> None:
        packed = np.frombuffer(b"".join(self.thumbnails), np.uint8)
        ends = np.cumsum([0, *map(len, self.thumbnails)])
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, **dict(vars(self), thumbnails=packed, ends=ends))

    @classmethod
    def load(cls, path: Path) -> "ScoredImages | None":
        """None if the file is missing or damaged: predicting again gives the same."""
        try:
            with path.open("rb") as opened, np.load(opened) as file:
                arrays = dict(file)
            parts = np.split(arrays["thumbnails"], arrays["ends"])[1:-1]
            return cls(
                arrays["names"].tolist(),
                arrays["titles"].tolist(),
                arrays["in_mean"],
                arrays["counts"],
                arrays["confusion"],
                [part.tobytes() for part in parts],
            )
        except (OSError, EOFError, BadZipFile, zlib.error, KeyError, TypeError, ValueError):
            return None


def scored_file(folder: Path, key: str) -> Path:
    return folder / SCORED_FILES.replace("*", key)


def class_counts(matrix: np.ndarray) -> np.ndarray:
    """A C x (C + 1) confusion as the 3 x C counts of `ScoredImages`."""
    return np.stack([matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)[:-1]])


def class_ious(counts: np.ndarray) -> np.ndarray:
    """... x C IoUs in percent, from ... x 3 x C counts. An absent class's is NaN."""
    hits, true, predicted = np.moveaxis(counts, -2, 0)
    with np.errstate(invalid="ignore"):
        return 100 * hits / (true + predicted - hits)


def thumbnail_size(size: Size) -> Size:
    return min(size, _THUMBNAIL(size))


def pack(masks: Sequence[np.ndarray]) -> bytes:
    """An image's H x W masks, small and compressed: the model's, then those of its categories."""
    size, file = thumbnail_size(masks[0].shape), io.BytesIO()
    np.save(file, np.stack([resize(mask, size, nearest=True) for mask in masks]))
    return zlib.compress(file.getvalue(), 3)


def unpack(thumbnail: bytes) -> np.ndarray:
    """M x h x w masks."""
    return np.load(io.BytesIO(zlib.decompress(thumbnail)))
