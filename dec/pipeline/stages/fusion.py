"""The stages that fit a table fuser, and that join a fuser to its category models."""

from collections import Counter

import numpy as np
import torch

from dec.classes import IGNORE
from dec.data.pool import source_pool
from dec.inference.prediction import last_part
from dec.modeling import DEC, TableFuser, load_model
from dec.pipeline.stages.base import StageKind
from dec.registries import STAGE_REGISTRY
from dec.utils.console import progress
from dec.utils.threads import threaded_map


@STAGE_REGISTRY.register()
class Table(StageKind):
    """Fits a `TableFuser`. An image counts as much as it does in training."""

    def run(self, title: str) -> None:
        sources, cache = source_pool(self.cfg), self._cached_masks()
        fuser = TableFuser(self.cfg)
        fuser.cfg = self.cfg

        def count(index: int) -> dict[tuple[int, int], float]:
            masks = torch.from_numpy(cache.read(index)).permute(2, 0, 1)
            truth = sources.read_label(index)
            pairs = (fuser.combinations(masks).numpy().astype(np.int64) << 8 | truth)[
                truth != IGNORE
            ]
            values, counts = np.unique(pairs, return_counts=True)
            weighted = counts * sources.probabilities[index]
            return {divmod(v, 256): n for v, n in zip(values.tolist(), weighted, strict=True)}

        pixels: Counter[tuple[int, int]] = Counter()
        with progress(title, len(sources)) as bar:
            for counted in threaded_map(count, range(len(sources))):
                pixels.update(counted)
                bar.advance()
        fuser.fit(pixels)
        self._save(fuser)


@STAGE_REGISTRY.register()
class Assemble(StageKind):
    """Joins the target category models and a fuser into one model file."""

    reads_sources = False

    def disk(self, images: int) -> tuple[int, int]:
        return 0, 0  # besides a copy of each model that it reads

    def run(self, title: str) -> None:
        models = [load_model(path) for path in self.cfg.STAGE.MODELS]
        self._save(DEC.assemble(models, last_part(load_model(self.cfg.STAGE.FUSER))))
