"""`dec compare`: models side by side, with labels or without."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dec.classes import Classes
from dec.config.nodes import prediction_settings
from dec.data.catalog import get_all_datasets
from dec.data.survey import Survey, survey
from dec.division import Category
from dec.errors import DecError
from dec.evaluation.bootstrap import Difference, paired_differences
from dec.evaluation.evaluator import Scores
from dec.evaluation.protocols import Protocol, get_protocol
from dec.evaluation.scored_images import ScoredImages
from dec.evaluation.scoring import read_images, spread, warn_of_learnt_images
from dec.evaluation.steadiness import CAUTION, agreement, lead, steadiness
from dec.inference import Predictor
from dec.inference.scoring import in_classes, score_predictor
from dec.modeling.model_file import have_equal_weights, same_settings
from dec.pipeline.folders import RESULTS_FILE
from dec.pipeline.stage import Stage
from dec.report.run_facts import RunFacts


def compare(
    models: Sequence[str],
    val: Sequence[str],
    target: Sequence[str],
    protocol: str,
    images: int,
    device: str,
) -> dict[str, Any]:
    """What `dec compare --json` prints. Differences are from the first model."""
    if not (val or target):
        raise DecError("Give --val, with labelled images, or --target, with unlabelled ones.")
    if repeated := [name for name in models if models.count(name) > 1]:
        raise DecError(f"{repeated[0]} is given twice.")
    if target and len(models) < 2:
        raise DecError("Without labels there is only a ranking, which needs two models or more.")
    chosen, contenders = get_protocol(protocol), _Contenders(models, device)
    validation = [
        survey(x, contenders.category.classes).usable() for x in get_all_datasets(val, "val")
    ]
    targets = [survey(x, None).usable() for x in get_all_datasets(target)]
    for found in validation:
        found.warn()
    scored: dict[str, dict[str, Any]] = {found.dataset.name: {} for found in validation}
    agreements: dict[str, dict[str, np.ndarray]] = {found.dataset.name: {} for found in targets}
    for name in models:
        if validation:
            warn_of_learnt_images(name, validation)
        for found in validation:
            scored[found.dataset.name][name] = contenders.score(name, found, chosen)
        for found in targets:
            agreements[found.dataset.name][name] = contenders.agreements(name, found, images)
    return {
        "models": list(models),
        "val": {dataset: _side_by_side(each) for dataset, each in scored.items()},
        "target": {dataset: _ranking(each) for dataset, each in agreements.items()},
    }


class _Contenders:
    """The models, of which one at a time is in memory, and the classes that they are judged in."""

    def __init__(self, names: Sequence[str], device: str) -> None:
        self.device = device
        self._loaded: dict[tuple[str, bool], Predictor] = {}
        # In reverse, so that the first stays loaded. A bad file fails before any work is done.
        self.categories = {name: self._load(name, False).category for name in reversed(names)}
        self.category = _joint_category({name: self.categories[name] for name in names})

    def score(self, name: str, found: Survey, protocol: Protocol) -> tuple[Scores, ScoredImages]:
        if self.categories[name].labels.names == self.category.labels.names:
            with suppress(DecError):  # a folder that has lost its records has a model all the same
                scores, images = _kept_scores(Path(name).expanduser(), found, protocol)
                if scores and images:
                    return scores, images
        return score_predictor(self._load(name, False), found, protocol, self.category)

    def agreements(self, name: str, found: Survey, count: int) -> np.ndarray:
        """N x 3 x C."""
        predictor, labels = self._load(name, True), self.category.labels
        segment, records = (
            in_classes(predictor, labels),
            found.in_range(predictor.value_range or ()).records,
        )
        loaded = read_images(spread(records, count), f"{name} on {found.dataset.name}")
        return np.array([agreement(segment, rgb, segment(rgb), len(labels)) for _, rgb in loaded])

    def _load(self, name: str, mixed: bool) -> Predictor:
        if (name, mixed) not in self._loaded:
            self._loaded.clear()
            self._loaded[name, mixed] = Predictor.load(name, self.device, mixed)
        return self._loaded[name, mixed]


def _joint_category(categories: dict[str, Category]) -> Category:
    """All the models' classes. A model scores 0 on one that it lacks and the labels have."""
    (first, joint), *others = categories.items()
    for name, category in others:
        if category.labels.names == joint.labels.names:
            continue
        if any(len(x.members) < len(x.classes) for x in (joint, category)):
            raise DecError(
                f"{name} and {first} differ in their category of classes. Give "
                "whole models, or models of one category."
            )
        own = category.classes
        new = {
            x: color
            for x, color in zip(own.names, own.colors, strict=True)
            if x not in joint.classes
        }
        if len(new) == len(own):
            raise DecError(f"{name} and {first} have no class in common.")
        classes = Classes.named(
            [*joint.classes.names, *new], [*joint.classes.colors, *new.values()]
        )
        joint = Category.of(classes, [], name)
    return joint


def _kept_scores(
    folder: Path, found: Survey, protocol: Protocol
) -> tuple[Scores | None, ScoredImages | None]:
    """What a run's scoring kept, if the folder's model is still the one that was scored."""
    is_run = (folder / RESULTS_FILE).exists()
    stage = Stage.read(folder / RunFacts(folder).delivered if is_run else folder)
    is_same = same_settings(folder, prediction_settings(stage.cfg))
    if is_same and (not is_run or have_equal_weights(folder, stage.folder)):
        return stage.kept_scores(found, protocol)
    return None, None


def _side_by_side(scored: dict[str, tuple[Scores, ScoredImages]]) -> dict[str, Any]:
    (_, (_, first)), *others = scored.items()
    differences = {}
    for name, (_, images) in others:
        *classes, mean = map(_plain, paired_differences(images.counts, first.counts, first.in_mean))
        differences[name] = {"mIoU": mean, "IoU": dict(zip(first.titles, classes, strict=True))}
    return {"scores": {name: x for name, (x, _) in scored.items()}, "differences": differences}


def _plain(difference: Difference | None) -> dict[str, Any] | None:
    return asdict(difference) | {"reading": difference.reading} if difference else None


def _ranking(agreements: dict[str, np.ndarray]) -> dict[str, Any]:
    order = sorted(agreements, key=lambda name: -steadiness(agreements[name]))
    ranking = [
        {
            "model": name,
            "steadiness": steadiness(agreements[name]),
            "probably_better_than": [
                other
                for other in order[place + 1 :]
                if lead(agreements[name], agreements[other]) > 0
            ],
        }
        for place, name in enumerate(order)
    ]
    return {"images": len(agreements[order[0]]), "ranking": ranking, "caution": CAUTION}
