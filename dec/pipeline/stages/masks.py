"""The stages that store a model's masks of the sources, or its labels for the target."""

from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.data.masks import MaskCache
from dec.data.pool import Pool, source_pool, target_pool
from dec.device import choose_device, predicting
from dec.errors import DecError
from dec.pipeline.stages.base import MASK_BYTES, Pace, StageKind, seconds_to_predict
from dec.registries import STAGE_REGISTRY
from dec.utils.console import progress
from dec.utils.threads import threaded_map


@STAGE_REGISTRY.register()
class Masks(StageKind):
    """Runs the source category models over the source once, so that the fusers need not."""

    predicts = True

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        self.cache = MaskCache.in_stage(self.folder, len(cfg.STAGE.MODELS))

    def check(self) -> None:
        if not self.cfg.STAGE.MODELS:
            raise DecError("This stage needs the models to predict with, in STAGE.MODELS.")

    def pool(self) -> Pool:
        return source_pool(self.cfg)

    def predicted_images(self) -> int:
        return len(self.pool())

    def work(self, sources: Pool) -> float:
        return sources.sizes.prod(axis=1).sum() * len(self.cfg.STAGE.MODELS)

    def disk(self, images: int) -> tuple[int, int]:
        return images * MASK_BYTES, 0

    def is_whole(self) -> bool:
        return all(map(self.cache.has, range(len(self.pool()))))

    def run(self, title: str) -> None:
        pool, device = self.pool(), choose_device(self.cfg.MODEL.DEVICE)
        models = self.load_models()
        share = range(comm.get_rank(), len(pool), comm.get_world_size())
        missing = [index for index in share if not self.cache.has(index)]

        def predict(rgb: np.ndarray) -> np.ndarray:
            image = torch.from_numpy(rgb).to(device).permute(2, 0, 1)
            with predicting(device, self.cfg.SOLVER.AMP.ENABLED):
                return torch.stack([model.predict(image) for model in models]).cpu().numpy()

        images = threaded_map(pool.read_image, missing)
        predicted = zip(missing, map(predict, images), strict=True)
        work = self.work(pool) if self.reads_sources else 0
        with progress(title, len(share), len(share) - len(missing), work) as bar:
            for _ in threaded_map(lambda item: self.cache.write(*item), predicted):
                bar.advance()


@STAGE_REGISTRY.register()
class Labels(Masks):
    """Stores one model's labels for the target, for the stages that name it in STAGE.LABELS."""

    reads_sources, reads_target = False, True

    def pool(self) -> Pool:
        return target_pool(self.cfg)

    def pace(self) -> Pace:
        if not all(Path(path).is_file() for path in self.cfg.STAGE.MODELS):
            return Pace()  # they are stages of this run, and are timed as those
        pool, mixed = self.pool(), self.cfg.SOLVER.AMP.ENABLED
        return Pace(frame=sum(seconds_to_predict(x, pool, mixed) for x in self.load_models()))
