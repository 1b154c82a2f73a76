"""SYNTHIA-RAND-CITYSCAPES (Ros et al., 2016): its own ids, in the red of 16-bit files."""

from dataclasses import replace

from dec.data.encodings import in_class_order, standard_ids
from dec.data.layouts.public.base import Files, PublicDataset

_IDS = in_class_order(3, 4, 2, 21, 5, 7, 15, 9, 6, 16, 1, 10, 17, 8, 18, 19, 20, 12, 11)

DATASETS = [
    PublicDataset(
        name="synthia",
        folder="synthia",
        homepage="https://synthia-dataset.net (SYNTHIA-RAND-CITYSCAPES)",
        image_files=[Files("RGB")],
        label_files=[Files("GT/LABELS")],
        encoding=replace(standard_ids("synthia-ids", 23, _IDS), channel="red"),
        expected=9_400,
    )
]
