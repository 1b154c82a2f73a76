"""Whatever a user hands over as corrections, as datasets that have both images and labels."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from dec.data.archives import is_archive
from dec.data.catalog import full_name, get_datasets
from dec.data.corrections.image_search import ImageSearch
from dec.data.dataset import Dataset
from dec.data.folder import FolderDataset, is_json
from dec.data.label_files import ARRAY_SUFFIX
from dec.data.layouts.folder_names import image_place
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.tree import split_suffix
from dec.data.media.listing import BESIDE_MASKS, IMAGE_SUFFIXES, suffix_of
from dec.data.own_folders import record_of
from dec.data.picks import CVAT_LABELS, IMAGES, LABELME, MASKS, PICK, is_pick
from dec.errors import DecError, indented
from dec.utils.console import say
from dec.utils.hashing import file_digest

_MASK_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ARRAY_SUFFIX}


def open_corrections(
    name: str, split: str, searches: Sequence[ImageSearch], scratch: Path
) -> list[Dataset]:
    """An export without images is completed in `scratch`, by the first search that finds each."""
    path = Path(full_name(name))
    is_picked = path.is_absolute() and is_pick(path)
    datasets = _forms(path) if is_picked else get_datasets(name, split=split)
    datasets = [
        _completed(x, searches, scratch) if isinstance(x, FolderDataset) else x for x in datasets
    ]
    for dataset in datasets:
        dataset.is_correction = dataset.is_partial = True
    return datasets


def _forms(pick: Path) -> list[Dataset]:
    """Its masks, labelme's files, and the exports that were saved into it."""
    written, masks = record_of(pick, PICK)["files"], FolderDataset.open(pick)
    masks.description.keys |= {"images": IMAGES, "labels": MASKS}
    files = (x for x in sorted(pick.glob("[!.]*")) if is_archive(x) or is_json(x))
    paths = [x for x in files if x.name != CVAT_LABELS and written.get(x.name) != file_digest(x)]
    paths += [pick / LABELME] * any((pick / LABELME).glob("*.json"))
    others: list[Dataset] = [FolderDataset.open(path, split="all") for path in paths]
    return [masks, *others] if any((pick / MASKS).glob("*.png")) or not others else others


def _completed(dataset: FolderDataset, searches: Sequence[ImageSearch], scratch: Path) -> Dataset:
    if not dataset.folder.is_dir():
        raise DecError(f"{dataset.path} is a video, and has no labels.")
    layout = dataset.layout
    files = {file: file for file in layout.tree.files}  # by their place in the complete export
    if type(layout) is Parallel and not (layout.masks and layout.images()):
        files, places = _loose_labels(layout.tree.files)
    elif layout.images():
        return dataset
    else:
        places = layout.image_places()
    if not places:
        raise DecError(
            f"{dataset.path} has no labels in a layout of docs/layouts.md. It holds "
            f"{layout.tree.summary()}. From Label Studio, export the submitted tasks as JSON."
        )
    found = {x: next(filter(None, (s.find(x) for s in searches)), "") for x in places.values()}
    if missing := [reference for reference, path in found.items() if not path]:
        raise DecError(
            f"{dataset.path} has labels without their images, and {len(missing):,} of those are "
            "not among the picked images or in the run's target. Name their folder or video with "
            f"--images:{indented(missing, 5)}"
        )
    videos = {frame: video for search in searches for frame, video in search.videos.items()}
    folders = sorted({videos.get(path) or os.path.dirname(path) for path in found.values()})
    say(f"{dataset.path} has no images. They were found by their names in {', '.join(folders)}.")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    copies = {place: layout.tree.path(file) for place, file in files.items()}
    for place, reference in places.items():
        has_suffix = suffix_of(place) in IMAGE_SUFFIXES
        copies[place + suffix_of(found[reference]) * (not has_suffix)] = found[reference]
    for place, origin in copies.items():
        # A place comes from a file's content, and must not lead out of the folder.
        parts = [
            x for x in PureWindowsPath(place).parts if x != ".." and "\\" not in x and ":" not in x
        ]
        (copy := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(origin, copy)
    return replace(dataset, folder=folder)


def _loose_labels(files: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Masks or YOLO's files alone: each file by its new place, and the places of the images."""
    labels = [x for x in files if split_suffix(x)[1] in (*_MASK_SUFFIXES, ".txt")]
    if places := dict(filter(None, map(image_place, labels))):
        return {file: file for file in files}, places
    masks = [x for x in labels if not x.endswith(".txt") and x.split("/")[0] not in BESIDE_MASKS]
    moved = {f"labels/{file}": file for file in masks}
    return moved, dict(filter(None, map(image_place, moved)))
