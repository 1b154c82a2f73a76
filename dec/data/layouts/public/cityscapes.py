"""Cityscapes (Cordts et al., 2016), with the label ids that its download holds."""

from dec.data.encodings import CITYSCAPES_IDS
from dec.data.layouts.public.base import Files, PublicDataset

# The ego vehicle and the rectification borders, as HRDA marks them on 2048 x 1024 pixels.
_MARGINS = {"top": 30 / 1024, "bottom": 240 / 1024, "left": 30 / 2048, "right": 30 / 2048}

DATASETS = [
    PublicDataset(
        name=f"cityscapes_{split}",
        folder="cityscapes",
        homepage="https://www.cityscapes-dataset.com",
        image_files=[Files(f"leftImg8bit/{split}", "_leftImg8bit.png")],
        # The test split's label files mark nothing but void.
        label_files=[] if split == "test" else [Files(f"gtFine/{split}", "_gtFine_labelIds.png")],
        encoding=CITYSCAPES_IDS,
        margins=_MARGINS,
        expected=expected,
    )
    for split, expected in {"train": 2_975, "val": 500, "test": 1_525}.items()
]
