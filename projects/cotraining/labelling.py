"""The stages that label the target between two trainings."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from dec import DecError
from dec.classes import IGNORE
from dec.data.masks import MaskCache
from dec.data.pool import Pool, target_pool
from dec.device import predicting
from dec.geometry import Resize
from dec.modeling import Model
from dec.modeling.base import nearest
from dec.modeling.segmenter import most_pixels_at_once
from dec.pipeline import STAGE_REGISTRY, StageKind
from dec.pipeline.stages import MASK_BYTES
from dec.utils.console import track
from dec.utils.randomness import generator
from dec.utils.threads import threaded_map

from .confidence import (
    class_thresholds,
    histogram,
    image_score,
    images_to_teach,
    thresholded,
)
from .labelled_set import LabelledSet, set_file

_RELABELLED_AFTER = 4  # cycles: the whole set is labelled again after each of the first so many


@STAGE_REGISTRY.register()
class SelfLabels(StageKind):
    """Adds the surest images of a random pool to the set in STAGE.LABELS, if there is one.

    The first of STAGE.MODELS labels. An image that is labelled twice keeps its surer label.
    """

    reads_sources, reads_target = False, True
    is_distributed, predicts = False, True
    models_read: ClassVar[int] = 1

    def check(self) -> None:
        if len(self.cfg.STAGE.MODELS) != self.models_read:
            raise DecError(f"This stage needs {self.models_read} model(s) in STAGE.MODELS.")

    def disk(self, images: int) -> tuple[int, int]:
        return min(images, self.cfg.LABELLING.CYCLE * self.cfg.COTRAINING.KEEP) * MASK_BYTES, 0

    def predicted_images(self) -> int:
        settings = self.cfg.COTRAINING
        return min(len(self.target), settings.POOL) + min(len(self.target), settings.KEEP)

    def is_whole(self) -> bool:
        if not set_file(self.folder).exists():
            return False
        return all(map(MaskCache.in_stage(self.folder).has, LabelledSet.read(self.folder).scores))

    def run(self, title: str) -> None:
        self.title, settings, earlier = title, self.cfg.LABELLING, self.cfg.STAGE.LABELS
        rng = generator(self.cfg.SEED, self.cfg.STAGE.KIND, settings.CYCLE)
        pool = rng.permutation(len(self.target))[: self.cfg.COTRAINING.POOL].tolist()
        views = [[histogram(x) for x in each] for each in self.probabilities(pool)]
        histograms = np.array(views).swapaxes(0, 1)  # by model, then by image
        self.thresholds = [
            class_thresholds(x.sum(axis=0), settings.PORTION, *settings.THRESHOLDS)
            for x in histograms
        ]
        scores = LabelledSet.read(earlier).scores if earlier else {}
        again = scores if settings.CYCLE - 1 <= _RELABELLED_AFTER else {}
        wanted, kept = sorted({*self.choose(pool, histograms), *again}), set(scores)
        for index, each in zip(wanted, self.probabilities(wanted), strict=True):
            if (score := image_score(histogram(each[0]))) > scores.get(index, -1):
                label = nearest(self.label(each), self.target.sizes[index].tolist())
                MaskCache.in_stage(self.folder).write(index, label.cpu().numpy())
                scores[index] = score
                kept.discard(index)
        for index in kept:
            MaskCache.in_stage(self.folder).write(index, MaskCache.in_stage(earlier).read(index))
        LabelledSet(scores, self.thresholds[0]).write(self.folder)

    def choose(self, pool: list[int], histograms: np.ndarray) -> list[int]:
        """The images to label. `histograms` has each model's, for each image of the pool."""
        scores = np.array([image_score(counts) for counts in histograms[0]])
        return [pool[at] for at in np.argsort(-scores, kind="stable")[: self.cfg.COTRAINING.KEEP]]

    def label(self, probabilities: Sequence[Tensor]) -> Tensor:
        """An image's h x w labels, from each model's K x h x w probabilities."""
        return thresholded(probabilities[0], self.thresholds[0])

    @cached_property
    def target(self) -> Pool:
        return target_pool(self.cfg)

    @cached_property
    def models(self) -> list[Model]:
        return self.load_models()

    def probabilities(self, indices: Sequence[int]) -> Iterator[list[Tensor]]:
        """For each image, each model's K x h x w probabilities, at the size that it works at."""
        device = self.models[0].device
        images = threaded_map(self.target.read_image, indices)
        for rgb in track(images, self.title, len(indices)):
            image = torch.from_numpy(rgb).to(device).permute(2, 0, 1)
            # A huge image's probabilities would not fit in memory.
            height, width = self.models[0].input_sizes[0](rgb.shape[:2])
            most = most_pixels_at_once(len(self.models[0].category.labels))
            bounded = Resize(scale=(most / rgb[..., 0].size) ** 0.5)
            resize = bounded if height * width > most else None
            with predicting(device, self.cfg.SOLVER.AMP.ENABLED):
                each = [model.scores(image, resize).softmax(dim=0) for model in self.models]
            yield each


@STAGE_REGISTRY.register()
class CoLabels(SelfLabels):
    """The first of STAGE.MODELS labels what the second, which will train on it, needs most."""

    models_read = 2

    def choose(self, pool: list[int], histograms: np.ndarray) -> list[int]:
        giver, receiver = self.thresholds
        chosen = images_to_teach(histograms[0], giver, receiver, self.cfg.COTRAINING.KEEP)
        return [pool[at] for at in chosen] or super().choose(pool, histograms)

    def label(self, probabilities: Sequence[Tensor]) -> Tensor:
        own, other = map(thresholded, probabilities, self.thresholds)
        return own if self.cfg.LABELLING.CYCLE == 1 else own.where(own != IGNORE, other)


@STAGE_REGISTRY.register()
class FinalLabels(SelfLabels):
    """Labels every image by whichever model is surer, at the lower of their thresholds."""

    models_read = 2

    def disk(self, images: int) -> tuple[int, int]:
        return images * MASK_BYTES, 0

    def choose(self, pool: list[int], histograms: np.ndarray) -> list[int]:
        return list(range(len(self.target)))

    def label(self, probabilities: Sequence[Tensor]) -> Tensor:
        return thresholded(torch.maximum(*probabilities), np.minimum(*self.thresholds))
