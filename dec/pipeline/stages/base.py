"""What every kind of stage provides."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.config.nodes import prediction_settings
from dec.data.masks import MaskCache
from dec.data.pool import Pool
from dec.device import choose_device, predicting
from dec.engine.methods import reads_target
from dec.errors import one_of
from dec.geometry import middle_size
from dec.modeling import Model, build_model, load_model, save_model
from dec.modeling.fusers import division_of
from dec.modeling.model_file import MODEL_FILE, read_model_config
from dec.registries import STAGE_REGISTRY

FILES_FOLDER = "files"  # in a stage's folder: all that is neither a model nor masks
MASK_BYTES = 50_000  # about, for the masks of one 2-megapixel image


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    start: float = 0  # to set the stage up and to save its result
    step: float = 0
    frame: float = 0  # for its model to predict an image


class StageKind:
    """The work of one stage, which writes into its config's OUTPUT_DIR."""

    reads_sources: ClassVar[bool] = True
    is_distributed: ClassVar[bool] = True  # several processes may run it together
    predicts: ClassVar[bool] = False  # its result depends on how the models that it reads predict

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.folder = cfg, Path(cfg.OUTPUT_DIR)
        self.earlier_seconds = 0.0  # spent before a restart

    @property
    def reads_target(self) -> bool:
        return reads_target(self.cfg)

    def check(self) -> None:
        """Fail now, before any stage runs, if this one is bound to."""

    def trial_run(self) -> None:
        """Try a little of the work on the device, without the stages that this one reads."""

    def pace(self) -> Pace:
        """Time a little of the work, without the stages that this one reads."""
        return Pace()

    def predicted_images(self) -> int:
        """How many images the models that it reads must predict."""
        return 0

    def work(self, sources: Pool) -> float:
        """Pixels through a network, forward: the unit of the estimate of the time left."""
        return 0

    def disk(self, images: int) -> tuple[int, int]:
        """The bytes it keeps, and those it needs besides while running, for so many images."""
        return model_bytes(self.cfg), 0

    def is_whole(self) -> bool:
        """Whether the results of a finished stage are still there. Damaged ones are an error."""
        if not (self.folder / MODEL_FILE).exists():
            return False
        read_model_config(self.folder)
        return True

    def run(self, title: str) -> None:
        raise NotImplementedError

    def clean_up(self) -> None:
        """Delete what only served to resume."""

    def load_models(self) -> list[Model]:
        """Those of STAGE.MODELS, on the device, predicting as the stage's config says."""
        device, settings = choose_device(self.cfg.MODEL.DEVICE), prediction_settings(self.cfg)
        return [load_model(path, settings).to(device) for path in self.cfg.STAGE.MODELS]

    def _save(self, model: Model) -> None:
        if comm.is_main_process():
            save_model(model, self.folder / MODEL_FILE)

    def _cached_masks(self) -> MaskCache:
        return MaskCache.in_stage(self.cfg.STAGE.MASKS, len(division_of(self.cfg).categories))


def model_bytes(cfg: CfgNode) -> int:
    with torch.device("meta"):
        return sum(tensor.nbytes for tensor in build_model(cfg).state_dict().values())


def seconds_to_predict(model: Any, pool: Pool, mixed: bool) -> float:
    """For an image of the pool's middle size."""
    if model.not_a_predictor and not model.is_fuser:  # DHA's generator
        return 0
    channels = len(model.division.categories) if model.is_fuser else 3
    image = torch.zeros(channels, *middle_size(pool.sizes), dtype=torch.uint8, device=model.device)
    times: list[float] = []
    with predicting(model.device, mixed):
        while len(times) < 2 and sum(times) < 5:  # the first call also allocates
            started = time.monotonic()
            model.predict(image).cpu()
            times.append(time.monotonic() - started)
    return min(times)


def stage_kind(cfg: CfgNode) -> StageKind:
    known = {name.lower(): kind for name, kind in STAGE_REGISTRY}
    return known[one_of(cfg.STAGE.KIND, known, "STAGE.KIND")](cfg)
