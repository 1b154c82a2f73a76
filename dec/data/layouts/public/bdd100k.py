"""BDD100K's 10K segmentation set (Yu et al., 2020), in its current, old and mixed layouts."""

from dec.data.encodings import CITYSCAPES_TRAIN_IDS
from dec.data.layouts.public.base import Files, PublicDataset

_PORTRAITS = [
    "3d581db5-2564fb7e",
    "52e3fd10-c205dec2",
    "781756b0-61e0a182",
    "78ac84ba-07bd30c2",
    "80a9e37d-e4548ac1",
    "9342e334-33d167eb",
]

DATASETS = [
    PublicDataset(
        name=f"bdd100k_{split}",
        folder="bdd100k",
        homepage="https://www.bdd100k.com (10K Images, and Segmentation)",
        image_files=[
            Files(f"{top}/{split}", ".jpg") for top in ("images/10k", "seg/images", "10k")
        ],
        label_files=[]
        if split == "test"
        else [
            Files(f"labels/sem_seg/masks/{split}"),
            Files(f"seg/labels/{split}", "_train_id.png"),
            Files(f"labels/{split}", "_train_id.png"),
        ],
        encoding=CITYSCAPES_TRAIN_IDS,
        expected=expected,
        faults=dict.fromkeys(_PORTRAITS, "one of six images that are turned on their side"),
    )
    for split, expected in {"train": 7_000, "val": 1_000, "test": 2_000}.items()
]
