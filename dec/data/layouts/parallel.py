"""Images and labels in parallel folders or side by side, and folders of images alone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from dec.data.dataset import FEW_GAPS
from dec.data.label_files import ARRAY_SUFFIX
from dec.data.layouts.base import Item, Labels, Layout, read_lines
from dec.data.layouts.folder_names import Part, find_parts, is_render_pass, split_beside
from dec.data.layouts.pairing import pair
from dec.data.layouts.tree import Tree, last_part, split_suffix
from dec.data.media.listing import (
    IMAGE_SUFFIXES,
    MEDIA_SUFFIXES,
    NamedFile,
    pairing_key,
    without_own_outputs,
)
from dec.data.media.provenance import is_edited, writer_of
from dec.data.splits import split_named
from dec.errors import DecError


@dataclass
class _Found:
    part: Part
    images: list[NamedFile]
    beside: list[NamedFile]  # labels that lie among the images


class Parallel(Layout):
    """It takes whatever no other layout does. A subclass reads another kind of label."""

    most_unpaired = FEW_GAPS

    @property
    def name(self) -> str:  # type: ignore[override]
        return "folders" if self.has_labels() else "images"

    def find_roots(self) -> Iterable[str]:
        return [""]

    def images(self) -> list[Item]:
        lists = [x for x in self.tree.below("splits/") if x.endswith(".txt")]  # mmsegmentation's
        if splits := listed_splits(self.tree, lists):  # without the ending that all images share
            names = [pairing_key(name) for found in self._found for name, _ in found.images]
            splits = pair(names, list(splits.items()))
        return [
            Item(found.part.prefix + name, path, splits.get(pairing_key(name), ""))
            for found in self._found
            for name, path in found.images
        ]

    def has_labels(self) -> bool:
        if any(x.beside or (x.part.images and x.part.labels == ["labels/"]) for x in self._found):
            return True
        # A folder named masks may be where `dec predict` wrote.
        paths = (x for f in self._found for d in f.part.labels for _, x in self._masks_in(d))
        return any(not writer_of(path) or is_edited(path) for path in paths)

    def has_splits(self) -> bool:
        if any(found.beside or found.part.labels for found in self._found):
            return True
        stems = (split_suffix(name)[0] for name in self.tree.ending(".json"))
        return any(f"{stem}{x}" in self.tree for stem in stems for x in IMAGE_SUFFIXES)

    def labels(self) -> Labels:
        return Labels(self.masks)

    @cached_property
    def masks(self) -> dict[str, str]:
        """The label files that are images or arrays, by the name of their image."""
        masks, suffix = dict[str, str](), self.description.text("label_suffix")
        for found in self._found:
            filled = {x: files for x in found.part.labels if (files := self._masks_in(x))}
            if len(filled) > 1:
                raise DecError(
                    f"The labels of {self.tree.folder} could be in {' or '.join(filled)}. Name one "
                    f"in dataset.yaml, as in 'labels: {last_part(next(iter(filled)))}'."
                )
            files = next(iter(filled.values()), found.beside)
            if suffix:
                files = [(x.removesuffix(suffix), path) for x, path in files if x.endswith(suffix)]
            paired = pair([name for name, _ in found.images], files)
            masks |= {found.part.prefix + name: path for name, path in paired.items()}
        return masks

    def _masks_in(self, folder: str) -> list[NamedFile]:
        return self.tree.named(folder, IMAGE_SUFFIXES) or self.tree.named(folder, {ARRAY_SUFFIX})

    @cached_property
    def _found(self) -> list[_Found]:
        parts = find_parts(self.tree)
        taken = {x for p in parts for d in p.folders for x in self.tree.below(d)}
        found = [self._read(part, taken, part is parts[-1]) for part in parts]
        top = found[-1]
        is_loose = not (top.part.labels or top.beside) and any(x.part.labels for x in found)
        if self.tree.labelled and is_loose:
            self._leave_out(found.pop().images, "", "they have no folder of labels beside them")
        if not self.tree.labelled and top.part.images == "" and "labels/" in top.part.labels:
            self.left_out.append(f"{self.tree.folder / 'labels'}: it is taken to hold labels")
        return found

    def _read(self, part: Part, taken: set[str], takes_rest: bool) -> _Found:
        """Names start below the folder of images, if there is one."""
        tree, kinds = self.tree, MEDIA_SUFFIXES | {ARRAY_SUFFIX}
        main = tree.named(part.images, kinds) if part.images else []
        if part.images is None:
            main = self.given_images()
        groups: dict[str, list[NamedFile]] = defaultdict(list)
        for file in (
            tree.below(part.root) if takes_rest and "images" not in tree.description.keys else ()
        ):
            name, suffix = split_suffix(file)
            if suffix in kinds and file not in taken:
                groups[name[: name.find("/") + 1]].append((name, tree.path(file)))
        names, rest = {name for name, _ in main}, []
        for folder, files in groups.items():
            is_parallel = all(name.partition("/")[2] in names for name, _ in files)
            if part.images and tree.labelled:
                self._leave_out(files, folder, f"they are not in {part.images}")
            elif part.images and (is_render_pass(folder) or (part.labels and is_parallel)):
                self._leave_out(files, folder, "they seem to be labels or depth")
            else:
                rest += files
        count = len(main) + len(rest)
        main, beside = split_beside(main) if not part.labels else (main, [])
        rest, more = split_beside(sorted(rest))
        if passes := count - sum(map(len, (main, beside, rest, more))):
            self.left_out.append(f"{passes:,} file(s) in {tree.folder}: they seem to be depth")
        main, rest = (
            [x for x in files if not x[1].endswith(ARRAY_SUFFIX)] for files in (main, rest)
        )
        # Outputs are judged together, since a corrected mask is known by its image's name.
        own = main if tree.labelled else without_own_outputs(main)
        return _Found(part, own + without_own_outputs(rest), beside + more)

    def _leave_out(self, files: list[NamedFile], folder: str, cause: str) -> None:
        media = [file for file in files if not file[1].endswith(ARRAY_SUFFIX)]
        if count := len(without_own_outputs(media) if self.tree.labelled else media):
            self.left_out.append(f"{count:,} file(s) in {self.tree.folder / folder}: {cause}")


def listed_splits(tree: Tree, lists: Iterable[str]) -> dict[str, str]:
    """The split of each name in text files such as train.txt; empty for one such as default.txt."""
    splits: dict[str, str] = {}
    for file in lists:
        split = split_named(*re.split(r"[_.]", os.path.basename(file)))
        for name in filter(None, read_lines(tree.path(file))):
            key = pairing_key(name.replace("\\", "/"))
            splits[key] = splits.get(key) or split
    return splits
