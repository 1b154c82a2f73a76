"""What every dataset provides, whatever its layout."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dec.classes import Classes
from dec.data.encodings import Encoding
from dec.data.labels import LabelDecoder
from dec.data.media.listing import pairing_key
from dec.data.media.value_range import ValueRange
from dec.data.records import Record
from dec.errors import DecError, indented
from dec.utils.console import warn

SIDES = ("top", "bottom", "left", "right")
FEW_GAPS = 0.1  # of the images or labels: more are a mistake, and not a few gaps


@dataclass
class Listing:
    """A dataset's usable files, and a line on each that was left out."""

    records: list[Record] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each would falsify a run or a score
    images: int = 0  # with those that lack a label


@dataclass(kw_only=True)
class Dataset(ABC):
    """A set of images, perhaps with labels. Nothing is read until it is listed."""

    name: str  # in results
    encoding: Encoding = field(init=False, repr=False, compare=False)
    subset: str = "all images"
    # Per side, the share of each image that gets no pseudo-labels: a bonnet or a border.
    margins: Mapping[str, float] = field(default_factory=dict)
    # The rows that training sees, as shares of the height.
    training_rows: tuple[float, float] = (0.0, 1.0)
    expected: int | None = None  # images in a whole download
    # Users cannot repair a public download, so its ill-fitting pairs are left out, not errors.
    is_public: bool = False
    is_partial: bool = False  # the user says that only some of the images have labels
    most_unpaired: float = FEW_GAPS
    accepts_predictions: bool = False  # the user says that unchanged predictions are right
    is_correction: bool = False  # its labels may be sparse, and its unchanged ones are sorted out
    value_range: ValueRange | None = None  # of images with more than 8 bits, if the user gives it
    _decoders: dict[Classes, LabelDecoder] = field(default_factory=dict, init=False, repr=False)

    @property
    def catalog_name(self) -> str:
        return self.name

    @property
    @abstractmethod
    def layout_name(self) -> str:
        """In `dec check`."""

    @property
    def is_labelled(self) -> bool:
        """Whether it is meant to have labels."""
        return True

    @abstractmethod
    def images(self) -> dict[str, str]:
        """The path of each image, by name. Fails if there are none."""

    @abstractmethod
    def labels(self) -> Mapping[str, str | DecError]:
        """The path of each label or its fault, by its image's name. Fails if there are none."""

    def label_origins(self) -> dict[str, str]:
        """By name, the user's file behind each label that was drawn into the cache."""
        return {}

    def in_users_terms(self, message: str) -> str:
        """With the paths that the user knows, in place of the cache's."""
        return message

    def label_of(self, record: Record) -> str:
        """Detectron2's own mapper takes the label's path out of a record."""
        return str(record.get("sem_seg_file_name") or self._label_paths[str(record["file_name"])])

    @cached_property
    def _label_paths(self) -> dict[str, str]:
        return {x["file_name"]: x["sem_seg_file_name"] for x in self.listing(True).records}

    def scan(self, labelled: bool) -> tuple[dict[str, str], Listing]:
        """The `images` for a role with labels or without, and what is wrong with other files."""
        return self.images(), Listing()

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
        images, listing = self.scan(labelled)
        labels = {pairing_key(n): path for n, path in self.labels().items()} if labelled else {}
        origins = self.label_origins() if labelled else {}
        catalog_name, unlabelled, listing.images = self.catalog_name, [], len(images)
        for name, image in images.items():
            label = labels.pop(pairing_key(name), None)
            if not self.in_subset(image):
                continue
            if fault := self.known_fault(name):
                listing.left_out.append(f"{image}: {fault}")
            elif isinstance(label, DecError):
                listing.problems.append(str(label))
            elif labelled and label is None:
                unlabelled.append(f"{image}: no label has its name")
            else:
                record = {"file_name": image, "image_id": name, "dataset": catalog_name}
                if origin := origins.get(pairing_key(name)):
                    record["label_origin"] = origin
                listing.records.append(record | {"sem_seg_file_name": label} if label else record)
        orphans = [f"{origins.get(n, x)}: no image has its name" for n, x in labels.items()]
        if not listing.records:
            examples = indented(
                [*listing.problems, *(unlabelled or listing.left_out)[:2], *orphans[:2]]
            )
            if unlabelled and orphans and not self.is_public:
                examples += (
                    "\nIf labels' names end in a word such as _ids, write 'label_suffix: _ids' in "
                    "dataset.yaml. If they lie deeper, name both folders there, as in "
                    "'images: images' and 'labels: annotations/trimaps'."
                )
            message = f"{self.name} has nothing to use among {self.subset}.{examples}"
            raise DecError(self.in_users_terms(message))
        listing.left_out += unlabelled + orphans
        # A public dataset's images come in parts, and all its labels in one.
        for unpaired, what in [
            (unlabelled, "images"),
            ([] if self.is_public else orphans, "labels"),
        ]:
            total = len(unpaired) + len(listing.records)
            if len(unpaired) > self.most_unpaired * total and not self.is_partial:
                cure = "" if self.is_public else ", or write 'partial: true' in dataset.yaml"
                listing.problems.append(
                    f"{len(unpaired):,} of the {total:,} {what} of {self.name} have no partner, "
                    f"such as {unpaired[0]}. Complete the pairs{cure}."
                )
        return listing
