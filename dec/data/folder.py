"""Users' own datasets: a folder, a zip file or a JSON export in any layout, or a video."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dec.data import splits
from dec.data.archives import is_archive, unpacked, without_wrapper
from dec.data.dataset import Dataset, Listing
from dec.data.description import Description, description_file
from dec.data.encodings import Encoding
from dec.data.label_set import LabelSet
from dec.data.layouts import Item, Layout, Tree, find_layouts, labelled_layout
from dec.data.media.frame_cache import cached_frames
from dec.data.media.listing import NamedFile, by_name, is_video, pairing_key, split_unreadable
from dec.errors import DecError
from dec.utils.console import say

DEFAULT_FRAME_STRIDE = 10


def is_json(path: Path) -> bool:
    return path.suffix == ".json" and path.is_file()


@dataclass(kw_only=True)
class FolderDataset(Dataset):
    path: Path  # as the user gave it
    folder: Path  # where its files are
    description: Description
    frame_stride: int = DEFAULT_FRAME_STRIDE
    split: str = splits.TRAIN  # the one that is wanted, if there are several
    split_sizes: dict[str, int] = field(default_factory=dict)  # known once it is listed

    @classmethod
    def open(
        cls, path: Path, frame_stride: int = DEFAULT_FRAME_STRIDE, split: str = splits.TRAIN
    ) -> "FolderDataset":
        folder, file = path, path.with_name(f"{path.stem}.dataset.yaml") if path.name else path
        if is_archive(path):
            folder = without_wrapper(unpacked(path))
            if not file.exists() and description_file(folder).exists():
                file = description_file(folder)
        elif path.is_dir():
            file = description_file(path)
        elif is_json(path):
            folder = path.parent
        elif not is_video(path):
            raise DecError(
                f"{path} is not a dataset: give a folder, a zip file, a JSON export or a video."
            )
        description = Description.read(file, path)
        return cls(
            name=path.name if path.is_dir() else path.stem,
            path=path,
            folder=folder,
            description=description,
            frame_stride=frame_stride,
            split=split,
            margins=description.margins,
            value_range=description.value_range,
            is_partial=description.choice("partial", "true", "false") == "true",
            accepts_predictions=bool(description.choice("predictions", "checked")),
        )

    @property
    def catalog_name(self) -> str:
        return str(self.path)

    @property
    def layout_name(self) -> str:
        return self.layout.name if self.folder.is_dir() else "video"

    @property
    def is_labelled(self) -> bool:
        return self.layout.has_labels()

    @cached_property
    def layout(self) -> Layout:
        """In a role with labels."""
        with self._explained():
            return labelled_layout(self._tree(labelled=True))

    @cached_property
    def label_set(self) -> LabelSet:
        with self._explained():
            return LabelSet(self.layout, self.layout.labels())

    @cached_property  # type: ignore[misc]
    def encoding(self) -> Encoding:  # type: ignore[override]
        with self._explained():
            return self.label_set.encoding

    def in_users_terms(self, message: str) -> str:
        if self.folder == self.path:
            return message
        if self.folder != self.path.parent:  # it stands in for the user's file or folder
            own = self.path.parent if is_json(self.path) else self.path
            message = message.replace(str(self.folder), str(own))
        if self.path.is_dir():
            return message
        return re.sub(r"(?<= )dataset\.yaml", f"{self.path.stem}.dataset.yaml", message)

    def media(self, labelled: bool = False) -> tuple[list[NamedFile], list[str]]:
        """The images and videos of its split, and a line on each part that is left out."""
        if not self.folder.is_dir():
            return [(self.name, str(self.path))], []
        with self._explained():
            tree = self.layout.tree if labelled else self._tree(labelled=False)
            layouts = [self.layout] if labelled else list(find_layouts(tree))
            items = list({x.path: x for layout in layouts for x in layout.images()}.values())
            left_out = [line for layout in layouts for line in layout.left_out]
            if not items:
                raise DecError(
                    f"{self.folder} has no images or videos, other than labels and dec's outputs. "
                    f"{layouts[0].without_images if layouts else ''}It holds {tree.summary()}."
                )
            if any(layout.has_splits() for layout in layouts):
                items = splits.by_folder(items)
            items = self._in_split(items, labelled, left_out)
        return [(item.name, item.path) for item in items], left_out

    def images(self) -> dict[str, str]:
        images, listing = self.scan(labelled=False)
        if listing.problems:
            raise DecError(listing.problems[0])
        return images

    def scan(self, labelled: bool) -> tuple[dict[str, str], Listing]:
        listing, images = Listing(), []
        files, listing.left_out = self.media(labelled)
        files, unreadable = split_unreadable(files)
        (listing.problems if len(unreadable) >= len(files) else listing.left_out).extend(unreadable)
        for name, path in files:
            if not is_video(path):
                images.append((name, path))
                continue
            try:
                frames = cached_frames(Path(path), self.frame_stride)
                images += [(f"{name}/{number:06d}", frame) for number, frame in frames.items()]
            except DecError as error:  # the other videos are still checked
                listing.problems.append(str(error))
        if not images:
            raise DecError("\n".join(listing.problems[:10]))
        if labelled:
            listing.problems += self.label_set.labels.problems
            self.most_unpaired = self.layout.most_unpaired
        return by_name(images), listing

    def labels(self) -> dict[str, str | DecError]:
        if not self.label_set.labels.files:
            raise DecError(
                f"{self.path} has no labels. A source or validation set needs images/ and labels/, "
                "with a label of the same name for each image, or a layout in docs/layouts.md. "
                f"It holds {self.layout.tree.summary()}."
            )
        self.encoding  # noqa: B018 (a faulty table is named before any label is drawn)
        names = [x for x in self.label_set.labels.files if pairing_key(x) not in self._elsewhere]
        return self.label_set.paths(names)

    def label_origins(self) -> dict[str, str]:
        files = self.label_set.labels.files
        return {pairing_key(n): x.origin for n, x in files.items() if not isinstance(x, str)}

    def warn_of_gaps(self, count: int, unused: list[str]) -> None:
        if len(self.split_sizes) > 1:
            say(f"{self.name}: using {self.subset}, with {count:,} images.")
        super().warn_of_gaps(count, unused)

    def _tree(self, labelled: bool) -> Tree:
        if self.folder == self.path.parent and is_json(self.path):  # what lies beside it is other
            return Tree(self.folder, self.description, labelled, [self.path.name])
        return Tree.of(self.folder, self.description, labelled)

    @cached_property
    def _elsewhere(self) -> set[str]:
        """The names of the images in other splits, once it is listed."""
        return set()

    def _in_split(self, items: list[Item], labelled: bool, left_out: list[str]) -> list[Item]:
        present = {item.split for item in items}
        if labelled and (names := set(map(pairing_key, self.label_set.labels.files))):
            present = {x.split for x in items if pairing_key(x.name) in names} or present
            # A tool's test split often has no labels, and neither has what nobody annotated.
            is_kept = [
                pairing_key(x.name) in names or (x.needs_label and x.split in present)
                for x in items
            ]
            if not all(is_kept):
                left_out.append(
                    f"{is_kept.count(False):,} image(s), such as {items[is_kept.index(False)].path}"
                    ": they have not been labelled"
                )
            items = [item for item, kept in zip(items, is_kept, strict=True) if kept]
        self.split_sizes = dict(Counter(item.split for item in items if item.split))
        given = self.description.choice("split", splits.TRAIN, splits.VAL, splits.TEST, splits.ALL)
        if given not in (None, splits.ALL, *self.split_sizes):
            raise DecError(f"{self.description.file}: there is no split '{given}'. Remove 'split'.")
        chosen = splits.choose(given or self.split, self.split_sizes)
        if chosen == splits.ALL or len(self.split_sizes) < 2:
            return items
        self.subset = f"the split '{chosen}'"
        self._elsewhere = {pairing_key(item.name) for item in items if item.split != chosen}
        if loose := [item.path for item in items if not item.split]:
            left_out.append(f"{len(loose):,} image(s), such as {loose[0]}: they are in no split")
        return [item for item in items if item.split == chosen]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DecError as error:
            raise DecError(self.in_users_terms(str(error))) from None
