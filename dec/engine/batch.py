"""One step's data, as hooks see and extend it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from dec.data.loader import Crops, turn_of
from dec.errors import DecError
from dec.modeling.segmenter import FeatureLoss
from dec.utils.randomness import generator


@dataclass
class Pass:
    """One forward and backward pass of the student. Each has batch-norm statistics of its own."""

    images: Tensor  # N x C x H x W, from 0 to 255
    labels: Tensor  # N x H x W
    weights: Tensor | None = None  # N x H x W
    feature_losses: list[FeatureLoss] = field(default_factory=list)
    # In place of the model's own losses: terms by name, from the model and this pass.
    objective: Callable[[Any, "Pass"], dict[str, Tensor]] | None = None
    span: slice = field(default_factory=lambda: slice(None))  # of a part, in the whole pass

    def split(self, size: int) -> list["Pass"]:
        """Passes of at most `size` images; itself alone for 0."""
        size = size or len(self.images)
        parts = (slice(start, start + size) for start in range(0, len(self.images), size))
        weights = self.weights
        return [
            Pass(
                self.images[part],
                self.labels[part],
                None if weights is None else weights[part],
                self.feature_losses,
                self.objective,
                part,
            )
            for part in parts
        ]


@dataclass
class Batch:
    """A step's crops and the passes to train on. A UDA method is a hook that adds a pass."""

    seed: int
    step: int
    positions: range  # of this process's crops in the global batch
    source: Crops
    target: Crops | None = None
    more: dict[str, Crops] = field(default_factory=dict)  # by the roles that a method adds
    passes: dict[str, Pass] = field(init=False)
    labelled_target: Pass | None = None  # see `pseudo`
    metrics: dict[str, Tensor] = field(default_factory=dict)  # scalars for the log

    def __post_init__(self) -> None:
        self.passes = {"source": Pass(self.source.images, self.source.labels)}

    @property
    def pseudo(self) -> Pass:
        """The clean target crops with the teacher's labels and their weights."""
        if self.labelled_target is None:
            raise DecError(
                "A hook reads batch.pseudo, but no method has switched the teacher on. Make it a "
                "subclass of dec.engine.Method, and name it in ADAPTATION.METHODS."
            )
        return self.labelled_target

    @property
    def turns(self) -> list[int]:
        """What each crop's `CropSource` was given beside its generator."""
        return [turn_of(self.step, at) for at in self.positions]

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator for the whole batch, the same in every process."""
        return generator(self.seed, purpose, self.step)

    def rngs(self, purpose: str) -> list[np.random.Generator]:
        """A generator for each crop."""
        return [generator(self.seed, purpose, self.step, at) for at in self.positions]

    @property
    def file_names(self) -> list[str]:
        return self.source.file_names + (self.target.file_names if self.target else [])
