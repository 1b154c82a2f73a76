"""From a name or a path to a dataset, through Detectron2's catalogs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from detectron2.data import DatasetCatalog, MetadataCatalog

from dec.classes import CITYSCAPES, IGNORE
from dec.data.dataset import Dataset
from dec.data.encodings import TRAIN_IDS, Encoding, Meaning
from dec.data.folder import DEFAULT_FRAME_STRIDE, FolderDataset
from dec.data.media.listing import by_name
from dec.data.records import Record
from dec.data.splits import TRAIN
from dec.errors import DecError, suggest


def register(name: str, parts: Sequence[Dataset]) -> None:
    """Put one dataset, or the union of several, in Detectron2's catalogs. Nothing is read yet."""

    def records() -> list[Record]:
        if all(part.is_labelled for part in parts):
            _describe_labels(name, parts)
        return [record for part in parts for record in part.listing(part.is_labelled).records]

    DatasetCatalog.register(name, records)
    MetadataCatalog.get(name).set(dec_datasets=list(parts), ignore_label=IGNORE)
    if all(part.is_public for part in parts):  # a folder's table is read only with its records
        _describe_labels(name, parts)


def _describe_labels(name: str, parts: Sequence[Dataset]) -> None:
    """Detectron2's own mapper gives the files' raw values, so say what those are."""
    metadata, encodings = MetadataCatalog.get(name), [part.encoding for part in parts]
    metadata.set(label_encoding=", ".join(dict.fromkeys(x.name for x in encodings)))
    if len(parts) == 1:
        metadata.set(label_values=encodings[0].values)
    if all(encoding.is_standard for encoding in encodings):
        metadata.set(stuff_classes=list(CITYSCAPES.names), stuff_colors=list(CITYSCAPES.colors))


def full_name(name: str | Path) -> str:
    """A catalog name as it is, or a path made absolute. Write `./gta5` for a folder so named."""
    if isinstance(name, str) and name in DatasetCatalog:
        return name
    return os.path.abspath(os.path.expanduser(name))


def get_datasets(
    name: str | Path, frame_stride: int = DEFAULT_FRAME_STRIDE, split: str = TRAIN
) -> list[Dataset]:
    """The dataset of a catalog name, folder or video; several for a union such as `musketeers`.

    A folder joins the catalogs under its absolute path. If it has splits, `split` is the one for
    the role: "train" for a source or a target, "val" to score on, or "all".
    """
    key = full_name(name)
    if os.path.isabs(key):
        if not os.path.exists(key):
            hint = suggest(os.path.basename(key), _registered_by_dec())
            raise DecError(f"There is no folder, video or catalog dataset named '{name}'.{hint}")
        # The folder's dataset.yaml may have changed since it was registered.
        DatasetCatalog.pop(key, None)
        MetadataCatalog.pop(key, None)
        dataset = FolderDataset.open(Path(key), frame_stride, split)
        register(key, [replace(dataset, split=TRAIN)])
        return [dataset]
    return MetadataCatalog.get(key).get("dec_datasets") or [_ForeignDataset.open(key)]


def get_all_datasets(names: Sequence[str], split: str = TRAIN) -> list[Dataset]:
    """The datasets of several names, told apart by their parent folders where names repeat."""
    datasets = [
        part
        for name in dict.fromkeys(map(full_name, names))
        for part in get_datasets(name, split=split)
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

    encoding: Encoding = field()

    @property
    def layout_name(self) -> str:
        return "detectron2"

    @property
    def is_labelled(self) -> bool:
        return any("sem_seg_file_name" in record for record in DatasetCatalog.get(self.name))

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
        records = DatasetCatalog.get(self.name)
        if not any(key in record for record in records):
            raise DecError(f"The records of the dataset '{self.name}' have no '{key}'.")
        paths = [Path(record["file_name"]).absolute() for record in records]
        names = [path.stem for path in paths]
        if len(set(names)) < len(set(paths)):  # then the folders tell them apart
            shared = os.path.commonpath([path.parent for path in paths])
            names = [path.relative_to(shared).with_suffix("").as_posix() for path in paths]
        return by_name((n, str(x[key])) for n, x in zip(names, records, strict=True) if key in x)
