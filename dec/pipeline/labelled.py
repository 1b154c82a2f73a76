"""From the labels that a user hands over to a config that trains on them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from detectron2.config import CfgNode

from dec.classes import Classes
from dec.config.nodes import changed
from dec.data.catalog import full_name, get_all_datasets
from dec.data.corrections import gathering
from dec.data.corrections.gathering import CorrectedImage, Index, Predict, corrected_images
from dec.data.corrections.image_search import ImageSearch
from dec.data.corrections.opening import open_corrections
from dec.data.corrections.store import CORRECTIONS, is_store, write_store
from dec.data.dataset import Dataset
from dec.data.own_folders import file_digests, record_of, writing_folder
from dec.data.picks import IMAGES, picks_in
from dec.data.pool import target_pool, training_survey
from dec.data.survey import Survey, refuse_copied_images
from dec.errors import DecError
from dec.evaluation.scoring import validation_sets
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline.folders import CONFIG_FILE, RESULTS_FILE, refuse_foreign
from dec.pipeline.stage_settings import with_classes
from dec.utils.console import say


@dataclass
class Handover:
    """Corrections as the user names them, and what helps to read them."""

    datasets: Sequence[str]
    images: Sequence[str] = ()  # where to look first for those that an export lacks
    keep_unchanged: bool = False
    near: Sequence[Path] = ()  # further folders that may hold one of `dec pick`
    predict: Predict | None = None  # the model that may have made the pre-annotations
    value_range: Sequence[float] = ()  # that model's

    def picks(self) -> list[Path]:
        paths = [Path(x) for x in map(full_name, self.datasets) if Path(x).is_absolute()]
        return picks_in([*paths, *(path.parent for path in paths), *self.near, Path.cwd()])


@contextmanager
def with_labelled(
    cfg: CfgNode, names: Sequence[str], overwrite: bool, dry_run: bool
) -> Iterator[CfgNode]:
    """The config of `dec run --labelled`. A catalog's datasets are read where they are."""
    paths = [name for name in names if Path(full_name(name)).is_absolute()]
    if names:
        cfg = changed(cfg, {"DATASETS.LABELLED": [name for name in names if name not in paths]})
    if not paths:
        yield cfg
        return
    output = Path(cfg.OUTPUT_DIR).expanduser().absolute()
    refuse_foreign(output, RESULTS_FILE, [MODEL_FILE, CONFIG_FILE])
    with TemporaryDirectory() if dry_run else nullcontext(output) as folder:
        given = Handover(paths, near=[output.parent])
        yield with_corrections(with_classes(cfg), given, Path(folder), overwrite)[0]


def with_corrections(
    cfg: CfgNode, given: Handover, folder: Path, overwrite: bool = False
) -> tuple[CfgNode, list[str]]:
    """Gather the corrections and the config's earlier ones in the run's `folder`.

    Returns the config with them and with the classes that they add, and the names of the images
    that had no correction before.
    """
    stores = list(filter(is_store, cfg.DATASETS.LABELLED))
    with TemporaryDirectory() as scratch:
        picks = given.picks()
        datasets = _opened(cfg, given, picks, Path(scratch))
        known = Classes.from_config(cfg)
        classes = gathering.with_added_classes(known, datasets)
        if classes != known:
            colors = [list(color) for color in classes.colors]
            cfg = changed(cfg, {"CLASSES.NAMES": list(classes.names), "CLASSES.COLORS": colors})
        surveys = [training_survey(dataset, classes, warn=True) for dataset in datasets]
        value_range = given.value_range or _value_range(cfg, surveys)
        new = _changed(corrected_images(x.in_range(value_range) for x in surveys), given, picks)
        refuse_copied_images({x.record["file_name"]: x.origin for x in new}, validation_sets(cfg))
        earlier = corrected_images(training_survey(x, classes) for x in get_all_datasets(stores))
        kept, again, first = _merged(earlier, new)
        new = [*again, *first]
        if cfg.DEC.CORRECTS and not new:
            raise DecError("The run has learnt from all of these corrections already.")
        with writing_folder(store := folder / CORRECTIONS, CORRECTIONS, {}) as temporary:
            names = write_store(temporary, [*kept, *new], classes, value_range)
            is_same = record_of(store, CORRECTIONS).get("files") == file_digests(temporary)
            if (folder / RESULTS_FILE).exists() and not (is_same or overwrite):
                raise DecError(
                    f"{folder} holds a run without just these corrections. Choose another "
                    "folder, or replace that run with --overwrite."
                )
    say(
        f"Training on {len(new):,} corrected image(s)"
        + f" and {len(kept):,} earlier" * bool(kept)
        + "."
    )
    others = [name for name in cfg.DATASETS.LABELLED if name not in stores]
    return changed(cfg, {"DATASETS.LABELLED": [*others, str(store)]}), names[
        len(kept) + len(again) :
    ]


def _opened(cfg: CfgNode, given: Handover, picks: list[Path], scratch: Path) -> list[Dataset]:
    places = given.images, [str(pick / IMAGES) for pick in picks], cfg.DATASETS.TARGET
    searches, scored = list(map(ImageSearch, places)), set(map(full_name, cfg.DATASETS.TEST))
    return [
        dataset
        for name in dict.fromkeys(map(full_name, given.datasets))
        for dataset in open_corrections(
            name, "train" if name in scored else "all", searches, scratch
        )
    ]


def _value_range(cfg: CfgNode, surveys: list[Survey]) -> Sequence[float]:
    """Of deep images: the target's, which a few of them may not span."""
    own = next(filter(None, (found.value_range for found in surveys)), ())
    return (own and cfg.DATASETS.TARGET and target_pool(cfg).value_range) or own


def _changed(
    images: list[CorrectedImage], given: Handover, picks: list[Path]
) -> list[CorrectedImage]:
    """One for each image. A pick holds each in several forms, of which one has been changed."""
    new, unchanged = gathering.split_unchanged(images, picks, given.predict)
    found, left_out = Index(gathering.without_repeats(new)), Index()
    for image in unchanged:
        if not (found.same_as(image) or left_out.same_as(image)):
            is_right = given.keep_unchanged or image.found.dataset.accepts_predictions
            (found if is_right else left_out).add(image)
    gathering.tell_of_unchanged(left_out.images, are_all=not found.images)
    return found.images


def _merged(
    earlier: list[CorrectedImage], given: list[CorrectedImage]
) -> tuple[list[CorrectedImage], list[CorrectedImage], list[CorrectedImage]]:
    """The earlier corrections that stay, the new ones that replace one, and the other new ones."""
    index, again, first, replaced = Index(earlier), [], [], set()
    for image in given:
        if not (other := index.same_as(image)):
            first.append(image)
        elif other.label_digest != image.label_digest:
            again.append(image)
            say(f"{image.origin} replaces the earlier correction of that image.")
            replaced.add(id(other))
    return [image for image in earlier if id(image) not in replaced], again, first
