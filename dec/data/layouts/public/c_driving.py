"""C-Driving (Liu et al., 2020): three weathers as one compound domain, and overcast as open."""

from dec.data.encodings import CITYSCAPES_TRAIN_IDS
from dec.data.layouts.public.base import Files, PublicDataset

_COMPOUND = "[crs]*y"  # cloudy, rainy and snowy: some copies keep overcast beside them


def _c_driving(name: str, subset: str, expected: int, *folders: str) -> PublicDataset:
    return PublicDataset(
        name=f"c-driving_{name}",
        folder="c-driving",
        homepage="https://github.com/XingangPan/OCDA-Driving-Example",
        image_files=[Files(folder, ".jpg") for folder in folders],
        label_files=[Files(folder, "_train_id.png") for folder in folders if name != "train"],
        encoding=CITYSCAPES_TRAIN_IDS,
        subset=subset,
        expected=expected,
    )


DATASETS = [
    _c_driving("train", "compound", 14_697, f"train/compound/{_COMPOUND}"),
    _c_driving("val", "compound", 803, f"val/compound/{_COMPOUND}"),
    _c_driving("cloudy_val", "cloudy", 346, "val/compound/cloudy"),
    _c_driving("rainy_val", "rainy", 215, "val/compound/rainy"),
    _c_driving("snowy_val", "snowy", 242, "val/compound/snowy"),
    _c_driving("overcast_val", "overcast", 627, "val/open/overcast", "val/compound/overcast"),
]
