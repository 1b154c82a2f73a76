"""A public dataset as it lies under $DETECTRON2_DATASETS."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dec.data.dataset import Dataset
from dec.data.encodings import Encoding
from dec.data.media.listing import by_name, find_files
from dec.errors import DecError, indented


@dataclass(frozen=True)
class Files:
    """Where one kind of file lies: below `folder`, named `<prefix><key><ending>`.

    An image and its label have the same key. `folder` may hold glob patterns.
    """

    folder: str
    ending: str = ".png"
    prefix: str = ""

    def find(self, root: Path) -> list[tuple[str, str]]:
        """The (key, path) of each file."""
        # Archive tools often add a folder named after the archive, above the archive's own.
        for wrappers in ("", "*/", "*/*/"):
            found = [
                (self._key(path), path)
                for folder in sorted(root.glob(f"{wrappers}{self.folder}/"))
                if "__MACOSX" not in folder.parts
                for _, path in find_files(folder)
                if path.endswith(self.ending) and os.path.basename(path).startswith(self.prefix)
            ]
            if found:
                return sorted(found)
        return []

    def _key(self, path: str) -> str:
        return os.path.basename(path)[len(self.prefix) : -len(self.ending)]

    def stem(self, key: str) -> str:
        return self.prefix + key + self.ending[: self.ending.rindex(".")]

    def __str__(self) -> str:
        return f"{self.folder}/{self.prefix}*{self.ending}"


@dataclass(kw_only=True)
class PublicDataset(Dataset):
    """A dataset with a fixed layout. Of several layouts, the first that is present counts."""

    encoding: Encoding = field()
    folder: str
    homepage: str
    image_files: Sequence[Files]
    label_files: Sequence[Files] = ()
    faults: Mapping[str, str] = field(default_factory=dict)  # by image name
    is_public: bool = True

    def __post_init__(self) -> None:
        self.encoding = replace(self.encoding, drawn_on="upright", trusts_indices=True)

    @property
    def root(self) -> Path:
        datasets = Path(os.environ.get("DETECTRON2_DATASETS", "datasets"))
        return datasets.expanduser().absolute() / self.folder

    @property
    def layout_name(self) -> str:
        return self.folder

    @property
    def is_labelled(self) -> bool:
        return bool(self.label_files)

    def known_fault(self, name: str) -> str | None:
        return self.faults.get(name)

    def images(self) -> dict[str, str]:
        return self._find(self.image_files, "images")

    def labels(self) -> dict[str, str]:
        if not self.label_files:
            raise DecError(f"{self.name} has no public labels, so it can only be a target.")
        return self._find(self.label_files, "labels")

    def _find(self, layouts: Sequence[Files], what: str) -> dict[str, str]:
        stem = self.image_files[0].stem
        for files in layouts:
            if found := files.find(self.root):
                return by_name((stem(key), path) for key, path in found)
        layout = [
            f"{kind}: {' or '.join(map(str, options))}"
            for kind, options in [("images", self.image_files), ("labels", self.label_files)]
            if options
        ]
        raise DecError(
            f"{self.name}: there are no {what} in {self.root}. Get them from {self.homepage} and "
            f"unpack them there, or set $DETECTRON2_DATASETS. The layout is:{indented(layout)}"
        )
