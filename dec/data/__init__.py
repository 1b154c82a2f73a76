"""Datasets, label decoding and training samples. Importing this registers the public datasets."""

import dec.data.layouts.public  # noqa: F401
from dec.data.catalog import get_datasets
from dec.data.layouts import LAYOUT_REGISTRY, Item, Labels, Layout
from dec.data.mapper import SegmentationMapper, read_label
from dec.data.media.images import read_picture
from dec.data.own_classes import classes_of

__all__ = [
    "LAYOUT_REGISTRY",
    "Item",
    "Labels",
    "Layout",
    "SegmentationMapper",
    "classes_of",
    "get_datasets",
    "read_label",
    "read_picture",
]
