"""Mapillary Vistas (Neuhold et al., 2017), by its v1.2 labels, which both downloads hold."""

from dataclasses import dataclass

from dec.data.encodings import in_class_order, standard_ids
from dec.data.layouts.public.base import Files, PublicDataset
from dec.data.media.images import read_header
from dec.errors import DecError

# Papers map the 66 labels to 19 classes in three ways, and their scores do not compare.
_TABLE_A = in_class_order(
    [13, 24, 41], [2, 15], 17, 6, 3, [45, 47], 48, 50, 30, 29, 27, 19, [20, 21, 22], 55, 61, 54, 58,
    57, 52,
)  # fmt: skip
_TABLES = {
    "A": _TABLE_A,  # RobustNet and HRDA
    "B": _TABLE_A  # Rein
    | {
        "road": [7, 8, 10, 13, 14, 23, 24],
        "sidewalk": [2, 9, 11, 15],
        "pole": [44, 45, 47],
        "traffic sign": [46, 49, 50],
    },
    "C": _TABLE_A  # co-training
    | {"road": [13, 23], "sidewalk": [15], "pole": [45, 46], "rider": [20, 21]},
}
# Per split: its folder, and its images in all and in the 4:3 subset.
_SPLITS = {
    "train": ("training", 18_000, 14_716),
    "val": ("validation", 2_000, 1_617),
    "test": ("testing", 5_000, None),
}


@dataclass(kw_only=True)
class _FourByThree(PublicDataset):
    """The subset that the DEC paper uses."""

    def in_subset(self, image: str) -> bool:
        try:
            height, width = read_header(image).size
        except DecError:
            return True  # kept, so that the check of the dataset reports it
        return round(width / height, 2) == 1.33 and width >= 1024 and height >= 512


def _mapillary(split: str, table: str, full: bool) -> PublicDataset:
    folder, in_all, in_subset = _SPLITS[split]
    parts = ["mapillary", "full" if full else "", table.lower() if table != "A" else "", split]
    return (PublicDataset if full else _FourByThree)(
        name="_".join(filter(None, parts)),
        folder="mapillary",
        homepage="https://www.mapillary.com/dataset/vistas",
        image_files=[Files(f"{folder}/images", ".jpg")],
        label_files=[]
        if split == "test"
        else [Files(f"{folder}/v1.2/labels"), Files(f"{folder}/labels")],
        encoding=standard_ids(f"mapillary-v1.2-table-{table}", 66, _TABLES[table]),
        subset="all images" if full else "4:3 images at least 1024 wide",
        # The paper cuts a third off the height, and does not say which.
        training_rows=(0.0, 1.0) if full else (1 / 6, 5 / 6),
        expected=in_all if full else in_subset,
    )


DATASETS = [
    _mapillary(split, table, full)
    for split in _SPLITS
    for table in (["A"] if split == "test" else _TABLES)
    for full in (False, True)
]
