"""What a run's model makes of its data. It predicts only what scoring has not kept."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dec.data import get_datasets
from dec.data.records import Record
from dec.data.survey import Survey, survey
from dec.device import choose_device
from dec.evaluation.evaluator import Scores
from dec.evaluation.protocols import get_protocol
from dec.evaluation.scored_images import ScoredImages, pack, unpack
from dec.evaluation.scoring import read_images, score_model, spread
from dec.evaluation.steadiness import PASSES, agreement
from dec.geometry import resize
from dec.inference import Predictor
from dec.inference.prediction import has_confidence
from dec.inference.scoring import in_classes, score_predictor
from dec.modeling import Model, load_segmenter
from dec.pipeline.budget import REPORT_IMAGES
from dec.report.run_facts import RunFacts
from dec.report.samples import Sample, lowest, two_ends

Thumbnails = dict[str, bytes]  # `pack`ed masks by their image's name


@dataclass
class Inspection:
    """Of one validation set, or without any, of some images of all the targets."""

    name: str
    measure: str  # what the worst and the best are ranked by
    images: int
    changed: list[Sample] = field(default_factory=list)  # where before and after disagree most
    worst: list[Sample] = field(default_factory=list)
    best: list[Sample] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)  # of the predicted pixels, by class
    # By stage. The first two need labels, and the last one is there without them.
    scores: dict[str, Scores] = field(default_factory=dict)
    scored: dict[str, ScoredImages] = field(default_factory=dict)
    agreements: dict[str, np.ndarray] = field(default_factory=dict)  # N x 3 x C


class Inspector:
    def __init__(self, run: RunFacts, device: str) -> None:
        self.run, self.device = run, device
        self.predictor = self._predictor(load_segmenter(run.folder))
        self.value_range = self.predictor.value_range or ()

    @cached_property
    def earlier(self) -> Predictor:
        return self._predictor(self.run.stages[self.run.before].load_model())

    def _predictor(self, model: Model) -> Predictor:
        return Predictor(model.to(choose_device(self.device)), mixed=True)

    def with_labels(self, validation: Survey, share: float) -> Inspection:
        """`share` is this set's part of what the report may predict."""
        run, validation = self.run, validation.in_range(self.value_range)
        protocol, name = get_protocol(run.cfg.TEST.PROTOCOL), validation.dataset.name
        found = Inspection(name, "wrong pixels", len(validation.records))
        for row in {*run.rows, run.before} & run.stages.keys():
            scores, images = run.stages[row].kept_scores(validation, protocol)
            # In a store, another run may have changed how the stage predicts.
            if scores and scores == run.rows.get(row, {}).get(name, scores):
                found.scores[row] = scores
                found.scored |= {row: images} if images else {}
        model, category = self.predictor.model, self.predictor.model.category
        if run.delivered not in found.scored:
            _, found.scored[run.delivered] = score_model(
                model, validation, protocol, mixed=run.cfg.TEST.AMP, keep_masks=True
            )
        titles = found.scored[run.delivered].titles  # a correction may have added a class
        found.scored = {row: x for row, x in found.scored.items() if x.titles == titles}
        if run.before and run.before not in found.scored:
            some = replace(validation, records=spread(validation.records, _images(share / 2)))
            _, found.scored[run.before] = score_predictor(
                self.earlier, some, protocol, category, keep_masks=True
            )
        decoder = validation.dataset.decoder(category.classes)
        self._add_samples(
            found,
            validation.records,
            found.scored[run.delivered].wrong_shares,
            {
                row: dict(zip(x.names, x.thumbnails, strict=False))
                for row, x in found.scored.items()
            },
            lambda x: category.lookup[decoder.read(x["sem_seg_file_name"], x["file_name"])],
        )
        return found

    def without_labels(self) -> Inspection:
        """Some images of the targets, or else of the sources."""
        run, own, classes = self.run, self.predictor, self.predictor.classes
        name, records = self._unlabelled(_images(1 / (2 * PASSES if run.before else 2)))
        confidence = has_confidence(own.model)  # it tracks the error better than conflict does
        found = Inspection(name, "uncertainty" if confidence else "conflict", len(records))
        doubts, pixels = [], np.zeros(len(classes))
        thumbnails: dict[str, Thumbnails] = defaultdict(dict)
        agreements: dict[str, list[np.ndarray]] = defaultdict(list)
        for record, rgb in read_images(records, f"report on {name}"):
            made = own.predict(rgb, category_masks=True, confidence=confidence)
            doubts.append(made.doubts(own.categories)[found.measure])
            pixels += np.bincount(made.mask.ravel(), minlength=len(classes)) / made.mask.size
            masks = [made.mask, *made.category_masks.values()]
            thumbnails[run.delivered][record["image_id"]] = pack(masks)
            if run.before:
                earlier = in_classes(self.earlier, classes)
                thumbnails[run.before][record["image_id"]] = pack([mask := earlier(rgb)])
                agreements[run.before].append(agreement(earlier, rgb, mask, len(classes)))
                agreements[run.delivered].append(agreement(own, rgb, made.mask, len(classes)))
        found.shares = dict(zip(classes.names, (pixels / len(records)).tolist(), strict=True))
        found.agreements = {row: np.array(counts) for row, counts in agreements.items()}
        self._add_samples(found, records, np.array(doubts), thumbnails, None)
        return found

    def _unlabelled(self, count: int) -> tuple[str, list[Record]]:
        """What to call the data, and so many of its records, each with a name of its own."""
        data = self.run.cfg.DATASETS
        datasets = [
            x for name in data.TARGET or data.TRAIN for x in get_datasets(name, data.FRAME_STRIDE)
        ]
        records = [
            record | {"image_id": f"{dataset.catalog_name}: {record['image_id']}"}
            if datasets[1:]
            else record
            for dataset in datasets
            for record in survey(dataset, None).usable().in_range(self.value_range).records
        ]
        several = "the targets" if data.TARGET else "the sources"
        return several if datasets[1:] else datasets[0].name, spread(records, count)

    def _add_samples(
        self,
        found: Inspection,
        records: Sequence[Record],
        badness: np.ndarray,
        thumbnails: dict[str, Thumbnails],
        read_truth: Callable[[Record], np.ndarray] | None,
    ) -> None:
        run, classes = self.run, self.predictor.classes

        def masks_of(row: str, record: Record) -> np.ndarray:
            return unpack(thumbnails[row][record["image_id"]])

        def before_and_after(record: Record) -> tuple[np.ndarray, np.ndarray]:
            return masks_of(run.before, record)[0], masks_of(run.delivered, record)[0]

        def truth_of(record: Record, like: np.ndarray) -> dict[str, np.ndarray]:
            if not read_truth:
                return {}
            return {"truth": resize(read_truth(record), like.shape, nearest=True)}

        for samples, indices in zip([found.worst, found.best], two_ends(badness), strict=True):
            for record, share in ((records[index], badness[index]) for index in indices):
                mask, *parts = masks_of(run.delivered, record)
                samples.append(
                    Sample.of(record, share, classes, truth_of(record, mask) | {"prediction": mask})
                )
                samples[-1].add_categories(self.predictor.categories, parts)
        both = [x for x in records if x["image_id"] in thumbnails.get(run.before, {})]
        shares = np.array([np.not_equal(*before_and_after(record)).mean() for record in both])
        for index in lowest(-shares):
            before, after = before_and_after(record := both[index])
            truth = truth_of(record, after)
            masks = truth | {f"before: {run.before}": before, f"after: {run.delivered}": after}
            found.changed.append(Sample.of(record, shares[index], classes, masks))
            found.changed[-1].add_changes(before, after, truth.get("truth"))


def _images(share: float) -> int:
    return max(round(share * REPORT_IMAGES), 1)
