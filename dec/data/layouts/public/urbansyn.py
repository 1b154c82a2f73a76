"""UrbanSyn (Gómez et al.): train ids in a multi-channel file, with 19 for void."""

from dataclasses import replace

from dec.data.encodings import in_class_order, standard_ids
from dec.data.layouts.public.base import Files, PublicDataset

DATASETS = [
    PublicDataset(
        name="urbansyn",
        folder="urbansyn",
        homepage="https://www.urbansyn.org",
        image_files=[Files("rgb", prefix="rgb_")],
        label_files=[Files("ss", prefix="ss_")],
        encoding=replace(
            standard_ids("urbansyn-ids", 20, in_class_order(*range(19))), channel="red"
        ),
        expected=7_539,
    )
]
