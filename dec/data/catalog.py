"""From a name or a path to a dataset, through Detectron2's catalogs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from detectron2.data import DatasetCatalog, MetadataCatalog

from dec.classes import CITYSCAPES, IGNORE
from dec.data.dataset import Dataset
from dec.data.encodings import TRAIN_IDS, Encoding, Meaning
from dec.data.folder import DEFAULT_FRAME_STRIDE, FolderDataset
from dec.data.media.listing import by_name
from dec.data.records import Record
from dec.errors import DecError, suggest


def register(name: str, parts: Sequence[Dataset]) -> None:
    """Put one dataset, or the union of several, in Detectron2's catalogs. Nothing is read yet."""

    def records() -> list[Record]:
        return [record for part in parts for record in part.listing(part.is_labelled).records]

    DatasetCatalog.register(name, records)
    metadata = MetadataCatalog.get(name).set(dec_datasets=list(parts), ignore_label=IGNORE)
    if all(part.encoding.is_standard for part in parts):
        metadata.set(stuff_classes=list(CITYSCAPES.names), stuff_colors=list(CITYSCAPES.colors))


def full_name(name: str | Path) -> str:
    """A catalog name as it is, or a path made absolute. Write `./gta5` for a folder so named."""
    if isinstance(name, str) and name in DatasetCatalog:
        return name
    return os.path.abspath(os.path.expanduser(name))


def get_datasets(name: str | Path, frame_stride: int = DEFAULT_FRAME_STRIDE) -> list[Dataset]:
    """The dataset of a catalog name, folder or video; several for a union such as `musketeers`.

    A folder joins the catalogs under its absolute path.
    """
    key = full_name(name)
    if os.path.isabs(key):
        if not os.path.exists(key):
            hint = suggest(os.path.basename(key), _registered_by_dec())
            raise DecError(f"There is no folder, video or catalog dataset named '{name}'.{hint}")
        # The folder's dataset.yaml may have changed since it was registered.
        DatasetCatalog.pop(key, None)
        MetadataCatalog.pop(key, None)
        register(key, [FolderDataset.open(Path(key), frame_stride)])
    return MetadataCatalog.get(key).get("dec_datasets") or [_ForeignDataset.open(key)]


def get_all_datasets(names: Sequence[str]) -> list[Dataset]:
    """The datasets of several names, told apart by their parent folders where names repeat."""
    datasets = [
        part for name in dict.fromkeys(map(full_name, names)) for part in get_datasets(name)
    ]
    titles = [dataset.name for dataset in datasets]
    folders = [d for d in datasets if isinstance(d, FolderDataset) and titles.count(d.name) > 1]
    for dataset in folders:
        shared = os.path.commonpath([other.path.parent.parent for other in folders])
        dataset.name = dataset.path.relative_to(shared).as_posix()
    return datasets


def _registered_by_dec() -> list[str]:
    names = (name for name in DatasetCatalog if not os.path.isabs(name))
    return [name for name in names if MetadataCatalog.get(name).get("dec_datasets")]


@dataclass(kw_only=True)
class _ForeignDataset(Dataset):
    """A dataset that other code registered in Detectron2's standard format."""

    @classmethod
    def open(cls, name: str) -> "_ForeignDataset":
        metadata = MetadataCatalog.get(name)
        if not metadata.get("stuff_classes"):
            return cls(name=name, encoding=replace(TRAIN_IDS, drawn_on="upright"))
        ids: dict[int, Meaning] = {i: (label,) for i, label in enumerate(metadata.stuff_classes)}
        ids[metadata.get("ignore_label", IGNORE)] = ()
        origin = f"{name}'s stuff_classes"
        return cls(name=name, encoding=Encoding("stuff_classes", origin, ids, drawn_on="upright"))

    def images(self) -> dict[str, str]:
        return self._files("file_name")

    def labels(self) -> dict[str, str]:
        return self._files("sem_seg_file_name")

    def _files(self, key: str) -> dict[str, str]:
        records = [record for record in DatasetCatalog.get(self.name) if key in record]
        if not records:
            raise DecError(f"The records of the dataset '{self.name}' have no '{key}'.")
        return by_name((Path(record["file_name"]).stem, str(record[key])) for record in records)
