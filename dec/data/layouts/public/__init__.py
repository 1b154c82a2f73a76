"""The public datasets, as their downloads unpack. Importing this package registers them."""

from dec.data.catalog import register
from dec.data.layouts.public import (
    acdc,
    bdd100k,
    c_driving,
    cityscapes,
    gta5,
    mapillary,
    synscapes,
    synthia,
    urbansyn,
)

for _module in (
    acdc,
    bdd100k,
    c_driving,
    cityscapes,
    gta5,
    mapillary,
    synscapes,
    synthia,
    urbansyn,
):
    for _dataset in _module.DATASETS:
        register(_dataset.name, [_dataset])

register("musketeers", [*gta5.DATASETS, *synscapes.DATASETS, *urbansyn.DATASETS])
