"""Rows on how time and memory grow with a dataset. A ratio of 1 is the ideal."""

import os
import sys
from pathlib import Path

import numpy as np
from detectron2.data import DatasetCatalog
from torch.utils.data import DataLoader, Dataset

from benchmarks.measuring import Measurement, environment, kilobytes, peak_kilobytes, seconds
from dec.data import get_datasets
from dec.data.media.images import write_png
from dec.data.pool import Pool
from dec.data.scenes import TARGET_STYLE, draw_scene
from dec.data.survey import Survey
from dec.geometry import resize

_MUSKETEERS = {
    ("gta5/images/{:05d}.png", "gta5/labels/{:05d}.png"): 24_966,
    ("synscapes/img/rgb/{}.png", "synscapes/img/class/{}.png"): 25_000,
    ("urbansyn/rgb/rgb_{:04d}.png", "urbansyn/ss/ss_{:04d}.png"): 7_539,
}


def listing_time(folder: Path, quick: bool) -> Measurement:
    """Time per image of listing `musketeers`, over that for ten times as many."""
    counts, times = [], []
    for factor in (0.001, 0.01) if quick else (1, 10):
        counts.append(_empty_musketeers(folder, factor))
        with environment(DETECTRON2_DATASETS=str(folder)):
            times.append(seconds(lambda: DatasetCatalog.get("musketeers"), repeats=2))
    details = ", ".join(f"{n:,} images in {t:.2f} s" for n, t in zip(counts, times, strict=True))
    return Measurement(times[0] / counts[0] / (times[1] / counts[1]), details)


def worker_memory(folder: Path, quick: bool) -> Measurement:
    """A loader worker's own memory once it has read every record, over that for ten times more."""
    if sys.platform != "linux":
        return Measurement(None, "needs Linux")
    [dataset], sizes = get_datasets("gta5"), []
    counts = (100, 1000) if quick else (57_505, 575_050)
    for count in counts:
        records = [
            {
                key: f"{folder}/{key}/{n}.png"
                for key in ("file_name", "sem_seg_file_name", "image_id")
            }
            for n in range(count)
        ]
        found = Survey(dataset, None, records, np.ones((count, 2)), np.ones((count, 19)), "")
        reader = _ReadsEveryRecord(Pool([[found]]))
        del records, found
        [size] = DataLoader(
            reader, batch_size=None, sampler=[0], num_workers=1, multiprocessing_context="fork"
        )
        sizes.append(size)
    details = ", ".join(f"{x / 1024:.0f} MB for {n:,}" for n, x in zip(counts, sizes, strict=True))
    return Measurement(sizes[0] / sizes[1], f"{details} images")


def scoring_memory(folder: Path, quick: bool) -> Measurement:
    """The peak memory of `dec score` on 20 images of 12 megapixels, over that on 200."""
    if sys.platform != "linux":
        return Measurement(None, "needs Linux")
    size, counts = ((96, 128), (2, 4)) if quick else ((3000, 4000), (20, 200))
    for seed, kind in enumerate(["images", "labels", "predictions"]):
        _, mask = draw_scene(TARGET_STYLE, (375, 500), np.random.default_rng(seed))
        write_png(folder / f"{kind}.png", resize(mask, size, nearest=True))
    peaks = []
    for count in counts:
        for kind in ("images", "labels", "predictions"):
            (folder / str(count) / kind).mkdir(parents=True)
            for number in range(count):
                os.link(folder / f"{kind}.png", folder / str(count) / kind / f"{number}.png")
        val = folder / str(count)
        peaks.append(peak_kilobytes("score", "--val", val, "--predictions", val / "predictions"))
    details = ", ".join(f"{x / 1024:.0f} MB for {n:,}" for n, x in zip(counts, peaks, strict=True))
    return Measurement(peaks[0] / peaks[1], f"{details} images")


class _ReadsEveryRecord(Dataset):
    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def __getitem__(self, _: int) -> int:
        """The kilobytes that this process no longer shares with its parent."""
        for index in range(len(self.pool)):
            self.pool.records[index]
        return kilobytes("Private_Dirty", Path("/proc/self/smaps_rollup").read_text())


def _empty_musketeers(folder: Path, factor: float) -> int:
    """Grow the three layouts to `factor` times their size. Listing reads no file's content."""
    for patterns, count in _MUSKETEERS.items():
        for pattern in patterns:
            (folder / pattern).parent.mkdir(parents=True, exist_ok=True)
            for number in range(1, round(count * factor) + 1):
                open(f"{folder}/{pattern.format(number)}", "wb").close()
    return sum(round(count * factor) for count in _MUSKETEERS.values())
