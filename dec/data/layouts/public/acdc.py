"""ACDC (Sakaridis et al., 2021): all four conditions, or one. Reference images are not used."""

from dec.data.encodings import CITYSCAPES_TRAIN_IDS
from dec.data.layouts.public.base import Files, PublicDataset

_CONDITIONS = ("fog", "night", "rain", "snow")
_EXPECTED = {"acdc_train": 1_600, "acdc_val": 406, "acdc_test": 2_000}


def _acdc(name: str, split: str, subset: str, folders: list[str]) -> PublicDataset:
    return PublicDataset(
        name=name,
        folder="acdc",
        homepage="https://acdc.vision.ee.ethz.ch",
        image_files=[Files(f"rgb_anon/{folder}", "_rgb_anon.png") for folder in folders],
        label_files=[
            Files(f"gt/{folder}", "_gt_labelTrainIds.png") for folder in folders if split != "test"
        ],
        encoding=CITYSCAPES_TRAIN_IDS,
        subset=subset,
        expected=_EXPECTED.get(name),
    )


DATASETS = []
for _split in ("train", "val", "test"):
    # The second layout is the flattened copy that other UDA code asks for.
    DATASETS.append(_acdc(f"acdc_{_split}", _split, "all images", [f"*/{_split}", _split]))
    DATASETS += [_acdc(f"acdc_{c}_{_split}", _split, c, [f"{c}/{_split}"]) for c in _CONDITIONS]
