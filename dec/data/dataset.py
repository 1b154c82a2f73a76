"""What every dataset provides, whatever its layout."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dec.classes import Classes
from dec.data.encodings import TRAIN_IDS, Encoding
from dec.data.labels import LabelDecoder
from dec.data.media.listing import pairing_key
from dec.errors import DecError, indented
from dec.utils.console import warn

# Detectron2's dataset dict: "file_name", "image_id" (the image's name), "dataset", and
# "sem_seg_file_name" when labels were asked for.
Record = dict[str, Any]
SIDES = ("top", "bottom", "left", "right")


@dataclass
class Listing:
    """A dataset's usable files, and a line on each that was left out."""

    records: list[Record] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Dataset(ABC):
    """A set of images, perhaps with labels. Nothing is read until it is listed."""

    name: str  # in results
    encoding: Encoding = TRAIN_IDS
    subset: str = "all images"
    # Per side, the share of each image that gets no pseudo-labels: a bonnet or a border.
    margins: Mapping[str, float] = field(default_factory=dict)
    # The rows that training sees, as shares of the height.
    training_rows: tuple[float, float] = (0.0, 1.0)
    expected: int | None = None  # images in a whole download
    # Users cannot repair a public download, so its ill-fitting pairs are left out, not errors.
    is_public: bool = False
    _decoders: dict[Classes, LabelDecoder] = field(default_factory=dict, init=False, repr=False)

    @property
    def catalog_name(self) -> str:
        return self.name

    @property
    def is_labelled(self) -> bool:
        """Whether it is meant to have labels."""
        return True

    @abstractmethod
    def images(self) -> dict[str, str]:
        """The path of each image, by name. Fails if there are none."""

    @abstractmethod
    def labels(self) -> dict[str, str]:
        """The path of each label, by the name of its image. Fails if there are none."""

    def in_subset(self, image: str) -> bool:
        """Whether the image at this path belongs to the dataset, or just lies beside it."""
        return True

    def known_fault(self, name: str) -> str | None:
        """Why an image of this name is always left out, if it is."""
        return None

    def decoder(self, classes: Classes) -> LabelDecoder:
        if classes not in self._decoders:
            self._decoders[classes] = LabelDecoder(self.encoding, classes)
        return self._decoders[classes]

    def shortfall(self, count: int) -> str:
        """A sentence on how much of a download is usable; empty when all of it is."""
        if self.expected in (None, count):
            return ""
        return f"{self.name} has {count:,} of the {self.expected:,} images expected."

    def warn_of_gaps(self, count: int, unused: list[str]) -> None:
        """Tell the user what a run or a score goes without."""
        if sentence := self.shortfall(count):
            warn(sentence)
        if unused:
            warn(f"{self.name} has {len(unused):,} unused file(s):{indented(unused, 5)}")

    def listing(self, labelled: bool) -> Listing:
        """List the images, paired with labels by name. Unless `labelled`, labels stay untouched."""
        images = self.images()
        labels = {pairing_key(n): path for n, path in self.labels().items()} if labelled else {}
        listing, catalog_name = Listing(), self.catalog_name
        for name, image in images.items():
            label = labels.pop(pairing_key(name), None)
            if not self.in_subset(image):
                continue
            if fault := self.known_fault(name):
                listing.left_out.append(f"{image}: {fault}")
            elif labelled and label is None:
                listing.left_out.append(f"{image}: no label has its name")
            else:
                record = {"file_name": image, "image_id": name, "dataset": catalog_name}
                listing.records.append(record | {"sem_seg_file_name": label} if label else record)
        orphans = [f"{label}: no image has its name" for label in labels.values()]
        if not listing.records:
            examples = indented(listing.left_out[:2] + orphans[:2])
            raise DecError(f"{self.name} has nothing to use among {self.subset}.{examples}")
        listing.left_out += orphans
        return listing
