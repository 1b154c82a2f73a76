"""DEC on top of another framework: category labels go out, and category masks come back."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from dec.classes import IGNORE
from dec.data.dataset import Dataset
from dec.data.encodings import TRAIN_IDS
from dec.data.labels import LabelDecoder
from dec.data.media.listing import by_name, find_files, pairing_key
from dec.data.media.provenance import FUSE, mark, mask_facts, refuse_to_replace, seal, write_image
from dec.data.records import Record
from dec.data.survey import survey
from dec.device import choose_device, predicting
from dec.division import Category, Division, folder_name
from dec.errors import DecError, one_of
from dec.inference.inputs import Inputs
from dec.inference.outputs import needs_confidence, write_outputs
from dec.inference.prediction import Prediction, infer, last_part
from dec.inference.writers.base import Destination
from dec.modeling import load_model
from dec.utils.console import say, track
from dec.utils.files import write_text
from dec.utils.threads import threaded_map

_DIVIDE = "dec divide"
_FUSED_KINDS = ("indices", "label-ids", "colors", "confidence", "ranking")  # need no image


def division_in(model_file: str | Path) -> Division | None:
    """The division of a fuser, or of a model with categories."""
    model = load_model(model_file)
    categories = last_part(model).division.categories if model.is_fuser else model.categories
    return Division(model.category.classes, categories) if categories else None


def divide_labels(datasets: Sequence[Dataset], division: Division, output: Path) -> None:
    """Write `<output>/<category>/<name>.png` for each label, and what its values mean."""
    folders = {name: output / folder for name, folder in division.folder_names().items()}
    labels: dict[str, tuple[Dataset, Record]] = {}  # by file name
    for dataset in datasets:
        if dataset.decoder(division.classes).merged:
            raise DecError(f"{dataset.encoding.origin} gives one value several classes.")
        found = survey(dataset, division.classes).usable()
        found.warn()
        prefix = f"{dataset.name}/" if len(datasets) > 1 else ""
        labels |= {f"{prefix}{r['image_id']}.png": (dataset, r) for r in found.records}
    legend = output / "categories.json"
    refuse_to_replace([legend, *(f / name for f in folders.values() for name in labels)], _DIVIDE)

    def write(file_name: str) -> None:
        dataset, record = labels[file_name]
        decoder = dataset.decoder(division.classes)
        label = decoder.read(record["sem_seg_file_name"], record["file_name"])
        for name, category in division.categories.items():
            write_image(folders[name] / file_name, category.lookup[label], _DIVIDE)

    for _ in track(threaded_map(write, labels), "dividing", len(labels)):
        pass
    meanings = {
        folder_name(name): {"names": category.labels.names, "colors": category.labels.colors}
        for name, category in division.categories.items()
    }
    content = {
        "software": _DIVIDE,
        "written": mark(_DIVIDE),
        "ignore": IGNORE,
        "categories": meanings,
    }
    write_text(legend, json.dumps(content) + "\n")
    seal(legend)
    say(f"Wrote {len(labels):,} label(s) for each of {', '.join(meanings)} to {output}")


def fuse_folders(
    model_file: str | Path,
    folders: Sequence[Path],
    output: Path,
    kinds: Collection[str] = ("indices",),
    device: str = "auto",
) -> int:
    """Fuse the masks of one name across the folders. Returns how many names failed.

    The model file is a fuser's, or a DEC model's. `folders` has a folder for each category, or one
    that holds them all.
    """
    for kind in kinds:
        one_of(kind, _FUSED_KINDS, "A kind in --write")
    fuser = last_part(load_model(model_file))
    if not fuser.is_fuser:
        raise DecError(f"{model_file} holds no trained fuser. Give a DEC model or its ensemble.")
    confidence = needs_confidence(kinds, fuser)
    fuser, categories = fuser.to(choose_device(device)), fuser.division.categories

    def fuse(pixels: np.ndarray) -> Prediction:
        masks = pixels.transpose(2, 0, 1)
        with predicting(fuser.device):
            image = torch.from_numpy(masks).to(fuser.device)
            fused = infer(fuser, image, confidence=confidence)
        return replace(fused, category_masks=dict(zip(categories, masks, strict=True)))

    placed = _folder_of_each(categories, [folder.expanduser() for folder in folders])
    for name, folder in placed.items():
        say(f"{name}: {folder}")
        if output.resolve().is_relative_to(folder.resolve()):
            raise DecError(f"{output} lies within the masks of {name}. Choose another output.")
    parts = [_CategoryFolder.open(name, categories[name], placed[name]) for name in categories]
    paths = {name: path for part in reversed(parts) for name, path in part.paths.items()}
    inputs = _MaskInputs(dict(sorted(paths.items())), parts=parts)
    facts = mask_facts(fuser.category, fuser.cfg.MODEL.SOURCE_CLASSES)
    to = Destination(output, FUSE, fuser.category.labels, categories, facts)
    return write_outputs(inputs, fuse, kinds, to)


@dataclass
class _CategoryFolder:
    folder: Path
    paths: dict[str, str]  # by name
    decoder: LabelDecoder

    @classmethod
    def open(cls, name: str, category: Category, folder: Path) -> "_CategoryFolder":
        if not (files := find_files(folder)):
            raise DecError(f"There are no masks of the category '{name}' in {folder}.")
        values = ", ".join(f"{i} {label}" for i, label in enumerate(category.labels.names))
        encoding = replace(TRAIN_IDS, origin=f"the category '{name}'", advice=f"It has {values}.")
        paths = by_name((pairing_key(name), path) for name, path in files)
        return cls(folder, paths, LabelDecoder(encoding, category.labels))

    def read(self, name: str) -> np.ndarray:
        """H x W labels, with "other category", the last, in place of ignore."""
        if name not in self.paths:
            raise DecError(f"{self.folder / name}.png is missing.")
        return np.minimum(self.decoder.read(self.paths[name]), len(self.decoder.classes) - 1)


@dataclass(kw_only=True)
class _MaskInputs(Inputs):
    parts: list[_CategoryFolder]

    def read(self, name: str) -> np.ndarray:
        masks = [part.read(name) for part in self.parts]
        for part, mask in zip(self.parts, masks, strict=True):
            if mask.shape != masks[0].shape:
                raise DecError(f"{part.paths[name]} and {self.images[name]} differ in size.")
        return np.dstack(masks)


def _folder_of_each(categories: Collection[str], folders: list[Path]) -> dict[str, Path]:
    """Folders that are named after a category count for it; the others go by their order."""
    names = {name: folder_name(name) for name in categories}
    if len(folders) == 1:
        return {name: folders[0] / own for name, own in names.items()}
    if len(folders) != len(names):
        raise DecError(
            f"The fuser reads {len(names)} categories ({', '.join(names.values())}), but "
            f"{len(folders)} folders were given."
        )
    named = {folder_name(folder.name): folder for folder in folders}
    others = [folder for folder in folders if folder not in map(named.get, names.values())]
    return {name: named.get(own) or others.pop(0) for name, own in names.items()}
