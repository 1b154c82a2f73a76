"""Which latent domain each target crop comes from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from detectron2.config import CfgNode

from dec.data.crops import Crop, TargetCrops
from dec.data.loader import CropSource
from dec.engine import Batch
from dec.geometry import resize

from .discover import read_domains


class Domains:
    """The domains take turns along a batch, so a batch of K has one crop from each.

    Without STAGE.DOMAINS, the whole target is one domain.
    """

    def __init__(self, cfg: CfgNode) -> None:
        self.members = read_domains(cfg.STAGE.DOMAINS) if cfg.STAGE.DOMAINS else []

    def __len__(self) -> int:
        return len(self.members) or 1

    def of(self, batch: Batch) -> list[int]:
        """The domain of each of the batch's target crops."""
        return [turn % len(self) for turn in batch.turns]

    def crops(self, target: TargetCrops, ahead: int = 0) -> CropSource:
        """Crops from the domain whose turn it is, or from the one so many after it."""
        return _InTurn([target.among(members) for members in self.members] or [target], ahead)

    def exemplars(self, target: TargetCrops) -> CropSource:
        """Whole images of the domain whose turn it is. A crop may be all sky, or all shadow."""
        members = self.members or [np.arange(len(target.pool))]
        return _InTurn([_WholeImages(target, indices) for indices in members], 0)


@dataclass
class _InTurn:
    sources: Sequence[CropSource]
    ahead: int

    def __call__(self, rng: np.random.Generator, turn: int) -> Crop:
        return self.sources[(turn + self.ahead) % len(self.sources)](rng, turn)


@dataclass
class _WholeImages:
    """Squeezed to the size of a crop."""

    target: TargetCrops
    indices: np.ndarray

    def __call__(self, rng: np.random.Generator, turn: int) -> Crop:
        index, pool, size = rng.choice(self.indices), self.target.pool, self.target.size
        image = resize(pool.read_image(index), size)
        return Crop(image, np.zeros(size, np.uint8), pool.records[index]["file_name"])
