"""Runs a run's predictor over its data, for the confusion matrix and the best and worst images."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from dec.classes import Classes
from dec.data import get_datasets
from dec.data.media.provenance import encode_image
from dec.data.records import Record, read_record_image
from dec.data.survey import Survey, survey
from dec.evaluation.protocols import Protocol, get_protocol
from dec.evaluation.scored_images import ScoredImages, scored_file, unpack
from dec.evaluation.scoring import score_model, spread
from dec.geometry import Resize, resize
from dec.inference import Prediction, Predictor
from dec.inference.prediction import has_confidence
from dec.pipeline.budget import REPORT_IMAGES
from dec.pipeline.folders import RUN_FILE, read_record
from dec.report.curves import data_url
from dec.utils.console import track
from dec.utils.threads import threaded_map

_SHOWN = 3  # of the best images, and of the worst
_THUMBNAIL = Resize((480, 480))


@dataclass
class Sample:
    name: str
    badness: float  # from 0 to 1
    panels: list[tuple[str, str]]  # captions, and images as data URLs


@dataclass
class Inspection:
    """What the predictor makes of one dataset."""

    name: str
    measure: str  # what a sample's badness is
    classes: Classes
    has_categories: bool = False
    images: int = 0
    samples: list[Sample] = field(default_factory=list)  # the two ends, best first
    titles: list[str] = field(default_factory=list)  # of the scored classes
    confusion: list[list[int]] = field(default_factory=list)  # true x predicted; needs labels

    @property
    def best(self) -> list[Sample]:
        return self.samples[: len(self.samples) // 2]

    @property
    def worst(self) -> list[Sample]:
        return self.samples[len(self.samples) // 2 :][::-1]

    def would_show(self, badness: float) -> bool:
        if len(self.samples) < 2 * _SHOWN:
            return True
        return not self.best[-1].badness <= badness <= self.worst[-1].badness

    def show(self, sample: Sample) -> None:
        self.samples = sorted([*self.samples, sample], key=lambda kept: kept.badness)
        del self.samples[_SHOWN:-_SHOWN]


def inspect_run(run: Path, cfg: CfgNode, validation: list[Survey], device: str) -> list[Inspection]:
    """Each validation set; without any, some images of the target, or else of the source."""
    predictor, protocol = Predictor.load(run, device, mixed=True), get_protocol(cfg.TEST.PROTOCOL)
    known = predictor.value_range or ()
    if validation:
        return [_with_labels(run, predictor, x.in_range(known), protocol) for x in validation]
    names = cfg.DATASETS.TARGET or cfg.DATASETS.TRAIN
    datasets = [x for name in names for x in get_datasets(name, cfg.DATASETS.FRAME_STRIDE)]
    return [
        _without_labels(predictor, x.name, survey(x, None).usable().in_range(known).records)
        for x in datasets
    ]


def _with_labels(
    run: Path, predictor: Predictor, validation: Survey, protocol: Protocol
) -> Inspection:
    name, model, record = validation.dataset.name, predictor.model, read_record(run / RUN_FILE)
    final = next(
        (x for x, key in record.get("stages", {}).items() if key == record.get("final")), ""
    )
    key = record.get("scored", {}).get(final, {}).get(name, "")
    scored = ScoredImages.load(scored_file(run / final, key))
    scored = scored or score_model(model, validation, protocol, keep_masks=True)[1]
    found = Inspection(name, "wrong pixels", predictor.classes, bool(predictor.categories))
    shares = scored.wrong_shares
    order = np.argsort(shares, kind="stable")[: np.isfinite(shares).sum()].tolist()
    decoder = validation.dataset.decoder(model.category.classes)
    for row in dict.fromkeys(order[:_SHOWN] + order[-_SHOWN:]):
        item, (mask, *parts) = validation.records[row], unpack(scored.thumbnails[row])
        truth = model.category.lookup[decoder.read(item["sem_seg_file_name"], item["file_name"])]
        prediction = Prediction(mask, dict(zip(predictor.categories, parts, strict=True)))
        panels = _panels(predictor, read_record_image(item), prediction, truth)
        found.show(Sample(item["image_id"], float(shares[row]), panels))
    found.images, found.titles = len(shares), scored.titles
    found.confusion = scored.confusion[:, :-1].tolist()
    return found


def _without_labels(predictor: Predictor, name: str, records: list[Record]) -> Inspection:
    confidence = has_confidence(predictor.model)  # it tracks the error better than conflict does
    measure = "uncertainty" if confidence else "conflict"
    found = Inspection(name, measure, predictor.classes, bool(predictor.categories))
    for record, image in _images(found, spread(records, REPORT_IMAGES)):
        prediction = predictor.predict(image, category_masks=True, confidence=confidence)
        if found.would_show(doubt := prediction.doubts(predictor.categories)[measure]):
            found.show(Sample(record["image_id"], doubt, _panels(predictor, image, prediction)))
    return found


def _images(found: Inspection, records: list[Record]) -> Iterator[tuple[Record, np.ndarray]]:
    found.images = len(records)
    loaded = threaded_map(lambda r: (r, read_record_image(r)), records, threads=1)
    return track(loaded, f"report on {found.name}", len(records))


def _panels(
    predictor: Predictor,
    image: np.ndarray,
    prediction: Prediction,
    truth: np.ndarray | None = None,
) -> list[tuple[str, str]]:
    size = min(prediction.mask.shape, _THUMBNAIL(prediction.mask.shape))

    def painted(labels: Classes, mask: np.ndarray) -> str:
        colors = labels.paint(resize(mask, size, nearest=True))
        return data_url("image/png", encode_image(colors, ".png"))

    panels = [("image", data_url("image/jpeg", encode_image(resize(image, size), ".jpg")))]
    if truth is not None:
        panels.append(("truth", painted(predictor.classes, truth)))
    panels.append(("prediction", painted(predictor.classes, prediction.mask)))
    masks = prediction.category_masks
    return panels + [(x, painted(predictor.categories[x].labels, masks[x])) for x in masks]
