"""Generated scenes for the benchmark, with the grain that makes a photo slow to decode."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from dec.data.scenes import TARGET_STYLE, draw_scene
from dec.geometry import Size
from dec.utils.threads import threaded_map

# At 2048 x 1024 this makes a PNG of about 2.5 MB, near a Cityscapes or GTA5 image's size.
_STYLE = replace(TARGET_STYLE, noise=1.5)


def write_samples(folder: Path, size: Size, count: int) -> str:
    """Write a labelled folder dataset, and return its name."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)

    def write(number: int) -> None:
        image, label = draw_scene(_STYLE, size, np.random.default_rng(number))
        compression = [cv2.IMWRITE_PNG_COMPRESSION, 6]  # zlib's default, as in the downloads
        cv2.imwrite(str(folder / f"images/{number}.png"), image, compression)
        cv2.imwrite(str(folder / f"labels/{number}.png"), label, compression)

    list(threaded_map(write, range(count)))
    return str(folder)
