"""GTA5 (Richter et al., 2016): palette labels whose indices are Cityscapes ids."""

from dec.data.encodings import CITYSCAPES_IDS
from dec.data.layouts.public.base import Files, PublicDataset

_MISMATCHED = [15188, 17705, *range(20801, 20861)]

DATASETS = [
    PublicDataset(
        name="gta5",
        folder="gta5",
        homepage="https://download.visinf.tu-darmstadt.de/data/from_games/",
        image_files=[Files("images")],
        label_files=[Files("labels")],
        encoding=CITYSCAPES_IDS,
        expected=24_966,
        faults={f"{n:05d}": "one of 62 images of another size than its label" for n in _MISMATCHED},
    )
]
