"""Datasets, label decoding and training samples. Importing this registers the public datasets."""

from typing import Any

from dec.data.layouts import LAYOUT_REGISTRY, Item, Labels, Layout
from dec.data.media.images import read_picture

try:
    import dec.data.layouts.public  # noqa: F401
    from dec.data.catalog import get_datasets
    from dec.data.mapper import SegmentationMapper, read_label
    from dec.data.own_classes import classes_of
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in ("detectron2", "torch"):
        raise
    _missing = error

    def __getattr__(name: str) -> Any:
        """An exported model reads images and folders without them. All else fails on its use."""
        raise _missing if name in __all__ else AttributeError(name)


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
