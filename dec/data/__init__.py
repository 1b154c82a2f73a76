"""Datasets, label decoding and training samples. Importing this registers the public datasets."""

from dec.data import datasets
from dec.data.catalog import get_datasets
from dec.data.mapper import SegmentationMapper, read_label
from dec.data.media.images import read_picture

__all__ = ["SegmentationMapper", "datasets", "get_datasets", "read_label", "read_picture"]
