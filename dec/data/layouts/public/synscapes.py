"""Synscapes (Wrenninge and Unger, 2018), at its native 1440 x 720: the size of its labels."""

from dec.data.encodings import CITYSCAPES_IDS
from dec.data.layouts.public.base import Files, PublicDataset

DATASETS = [
    PublicDataset(
        name="synscapes",
        folder="synscapes",
        homepage="https://synscapes.on.liu.se",
        image_files=[Files("img/rgb")],
        label_files=[Files("img/class")],
        encoding=CITYSCAPES_IDS,
        expected=25_000,
    )
]
