"""`dec pick`: the images whose labels would teach a model most, ready to be corrected."""

import os
import shlex
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import yaml

from dec.classes import IGNORE, Classes
from dec.config import load_config
from dec.data.catalog import get_all_datasets
from dec.data.copies import KnownImages, are_copies, thumbnail
from dec.data.encodings import spell
from dec.data.layouts.shapes import UNKNOWN
from dec.data.media.images import read_picture
from dec.data.media.provenance import PREDICT, write_image
from dec.data.own_folders import (
    flat_name,
    refuse_to_replace_folder,
    save_image,
    unused_name,
    writing_folder,
)
from dec.data.picks import CVAT_LABELS, IMAGES, LABELME, MASKS, PICK, mask_digest
from dec.device import choose_device
from dec.errors import DecError
from dec.inference.candidates import Candidates
from dec.inference.coverage import Cells, by_coverage, cluster_counts, describe, label_counts
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction
from dec.inference.predictor import Predictor
from dec.inference.writers import tasks
from dec.inference.writers.base import Destination
from dec.inference.writers.cvat import Cvat
from dec.modeling.inheritance import load_whole
from dec.modeling.model_file import model_path
from dec.utils.console import say, track, warn
from dec.utils.files import write_json, write_text

MOST_PICKED = 500
_CANDIDATES, _CANDIDATES_A_PICK = 200, 4  # at least
_MOST_LABELLED = 200  # of those that count as covered


def pick(
    model: str,
    inputs: Sequence[str],
    count: int,
    output: Path,
    *,
    exclude: Sequence[str] = (),
    candidates: int | None = None,
    device: str = "auto",
) -> list[str]:
    """Fill `output`, and return the names of the picked images, the best first.

    Args:
        exclude: datasets whose images count as corrected, besides those of the model's run.
        candidates: the most images and frames to look at.
    """
    if count > MOST_PICKED:
        raise DecError(f"--count is at most {MOST_PICKED}. `dec predict` pre-annotates any number.")
    refuse_to_replace_folder(output, PICK)
    predictor = Predictor(load_whole(model).to(choose_device(device)))
    Cvat(Destination(output, PREDICT, predictor.classes, {}))  # it checks the classes' names
    found = Inputs.find(inputs, known_range=predictor.value_range or ())
    if odd := [name for name in [*found.images, *found.videos] if not name.isprintable()]:
        raise DecError(f"A list of names cannot hold {odd[0]!r}. Rename the file.")
    pool = Candidates(found, max(candidates or max(_CANDIDATES, _CANDIDATES_A_PICK * count), count))
    names = _chosen(predictor, pool, count, *_spoken_for(model, exclude))
    facts: dict[str, dict[str, str]] = {"predictions": {}}
    with writing_folder(output, PICK, facts) as folder:
        frames = track(pool.read(names), "pre-annotating", len(names))
        facts["predictions"] = _write(folder, frames, predictor, found)
        write_text(folder / "names.txt", "".join(f"{name}\n" for name in names))
        write_text(folder / "README.txt", advice := _advice(model, output))
    looked = (
        f"{len(pool.names):,} of {pool.total:,}" if len(pool.names) < pool.total else pool.total
    )
    say(f"Picked {len(names)} from {looked} image(s). They are in {output}.\n{advice.rstrip()}")
    return names


def _spoken_for(model: str, exclude: Sequence[str]) -> tuple[list[str], list[str]]:
    """The images that have labels to train on, and those that the run is scored on."""
    config = model_path(model).with_name("config.yaml")
    datasets = load_config(config if config.exists() else None).DATASETS

    def images(names: Sequence[str], split: str) -> list[str]:
        return [path for x in get_all_datasets(names, split) for path in x.images().values()]

    def if_present(names: Sequence[str], split: str) -> list[str]:
        try:
            return images(names, split)
        except DecError as error:
            warn(f"Images that the run already has labels for may be picked again. {error}")
            return []

    labelled = if_present(datasets.LABELLED, "train") + images(exclude, "all")
    return labelled, if_present(datasets.TEST, "val")


def _chosen(
    predictor: Predictor, pool: Candidates, count: int, labelled: list[str], scored: list[str]
) -> list[str]:
    known, names, thumbnails = KnownImages([*labelled, *scored]), [], []
    covered = labelled[:: len(labelled) // _MOST_LABELLED + 1]
    cells: list[Cells] = [
        describe(predictor.model, read_picture(path, value_range=predictor.value_range))
        for path in track(covered, "looking at the corrected images", len(covered))
    ]
    skipped = 0
    for frame in track(pool.read(pool.names), "looking", len(pool.names)):
        if known.copy_of(frame.pixels):
            skipped += 1
        elif np.ptp(small := thumbnail(frame.pixels)):  # else it is blank
            names.append(frame.name)
            thumbnails.append(small)
            cells.append(describe(predictor.model, frame.pixels))
    if skipped:
        say(f"Left out {skipped:,} image(s) that are corrected already, or in a validation set.")
    if not names:
        raise DecError(
            "There is no image left to pick: each is corrected already, in a validation set, "
            "blank or unreadable."
        )
    order = by_coverage(cluster_counts(cells), label_counts(cells), len(covered))
    rows = (row - len(covered) for row in order)
    chosen: list[int] = []
    distinct = (
        x for x in rows if not any(are_copies(thumbnails[x], thumbnails[y]) for y in chosen)
    )
    for row in islice(distinct, count):
        chosen.append(row)
    if len(chosen) < count:
        warn(f"There are only {len(chosen)} different image(s) to pick.")
    return [names[row] for row in chosen]


def _write(
    folder: Path, frames: Iterable[Frame], predictor: Predictor, inputs: Inputs
) -> dict[str, str]:
    """Returns the digest of each mask, by the name of its files."""
    cvat = Cvat(Destination(folder, PREDICT, predictor.classes, {}))
    digests, taken = dict[str, str](), set[str]()
    classes = cvat.classes  # whose colours are distinct, and none black
    with cvat.opened(), (folder / "label-studio.json").open("w") as studio:
        for frame in frames:
            name, mask = unused_name(flat_name(frame.name), taken), predictor(frame.pixels)
            image = save_image(folder / IMAGES, name, frame.pixels, inputs.images.get(frame.name))
            write_image(folder / MASKS / f"{name}.png", mask, PREDICT, palette=classes.colors)
            cvat.write(Frame(name, str(image), frame.pixels), Prediction(mask))
            shapes = tasks.labelme_file(f"../{IMAGES}/{image.name}", mask, classes)
            write_json(folder / LABELME / f"{name}.json", shapes)
            studio.write(",\n" if digests else "[\n")
            studio.write(tasks.label_studio_task(image, frame.pixels, mask, classes))
            digests[name] = mask_digest(mask, classes)
        studio.write("\n]\n")
    write_text(folder / "label-studio.xml", tasks.label_studio_interface(classes))
    write_json(folder / CVAT_LABELS, tasks.cvat_labels(classes))
    write_text(folder / LABELME / "labels.txt", "\n".join([*classes.names, UNKNOWN, ""]))
    write_text(folder / "dataset.yaml", _description(classes))
    return digests


def _description(classes: Classes) -> str:
    """An editor may save a mask as its indices or as its colours."""
    values: dict[int | str, str] = {}
    for index, (name, color) in enumerate(zip(classes.names, classes.colors, strict=True)):
        values |= {index: name, spell(color): name}
    values |= {IGNORE: UNKNOWN, "0,0,0": UNKNOWN}
    heading = f"# What the values in {MASKS}/ mean. To add a class, add a line for its colour.\n"
    return heading + yaml.safe_dump({"values": values}, sort_keys=False, allow_unicode=True)


def _advice(model: str, output: Path) -> str:
    run, folder = (shlex.quote(os.path.relpath(x)) for x in (model_path(model).parent, output))
    return (
        f"1. Open them: paint on {folder}/{MASKS}, or run `labelme {folder}/{IMAGES} --output "
        f"{folder}/{LABELME}`, or import label-studio.json into Label Studio (its interface is "
        f"label-studio.xml), or give CVAT {IMAGES}/, {CVAT_LABELS} and cvat.zip.\n"
        f"2. Correct what the model got wrong, and mark what you cannot tell as '{UNKNOWN}'. From "
        'Label Studio export "JSON", and from CVAT "Segmentation mask 1.1".\n'
        f"3. Run `dec correct {run} {folder} --output NEW_RUN`, with the export in place of "
        f"{folder} if you made one.\n"
    )
