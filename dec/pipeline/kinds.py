"""What the stages do: train a network, cache masks, fit a table, assemble the predictor."""

import gc
import tempfile
from collections import Counter
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from detectron2.utils.registry import Registry

from dec.classes import IGNORE
from dec.config_files import config_from, is_under, settings_of
from dec.console import progress
from dec.data.masks import BlankMasks, MaskCache
from dec.data.pictures import read_picture
from dec.data.pool import Pool, source_pool, target_pool
from dec.device import choose_device, predicting
from dec.engine import Trainer
from dec.engine.checkpoint import CHECKPOINT_FILE
from dec.engine.checks import check_settings
from dec.engine.methods import has_live_teacher, method_classes, reads_target
from dec.engine.monitors import ProgressHook
from dec.engine.processes import own_positions
from dec.engine.student import build_student
from dec.errors import DecError, one_of
from dec.modeling import DEC, Model, TableFuser, build_model, load_model, save_model
from dec.modeling.fusers import division_of
from dec.modeling.model_file import MODEL_FILE, read_model_config
from dec.parallel import threaded_map

FILES_FOLDER = "files"  # in a stage's folder: all that is neither a model nor masks
MASK_BYTES = 50_000  # about, for the masks of one 2-megapixel image
STAGE_REGISTRY = Registry("STAGE")
STAGE_REGISTRY.__doc__ = "Subclasses of `StageKind`, by the name in STAGE.KIND."


class StageKind:
    """The work of one stage, which writes into its config's OUTPUT_DIR."""

    reads_sources: ClassVar[bool] = True
    is_distributed: ClassVar[bool] = True  # several processes may run it together

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.folder = cfg, Path(cfg.OUTPUT_DIR)
        self.earlier_seconds = 0.0  # spent before a restart

    @property
    def reads_target(self) -> bool:
        return reads_target(self.cfg)

    def check(self) -> None:
        """Fail now, before any stage runs, if this one is bound to."""

    def rehearse(self) -> None:
        """Try a little of the work on the device, without the stages that this one reads."""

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

    def _save(self, model: Model) -> None:
        if comm.is_main_process():
            save_model(model, self.folder / MODEL_FILE)

    def _cached_masks(self) -> MaskCache:
        return MaskCache.in_stage(self.cfg.STAGE.MASKS, len(division_of(self.cfg).categories))


def model_bytes(cfg: CfgNode) -> int:
    with torch.device("meta"):
        return sum(tensor.nbytes for tensor in build_model(cfg).state_dict().values())


def stage_kind(cfg: CfgNode) -> StageKind:
    known = {name.lower(): kind for name, kind in STAGE_REGISTRY}
    return known[one_of(cfg.STAGE.KIND, known, "STAGE.KIND")](cfg)


@STAGE_REGISTRY.register()
class Train(StageKind):
    def check(self) -> None:
        cfg = self._without_inputs()
        for method in method_classes(cfg):
            method(cfg)
        own_positions(cfg)
        model = build_student(cfg, torch.device("cpu"))
        if model.is_fuser != bool(self.cfg.STAGE.MASKS):
            raise DecError("An EnsembleModel, and no other, trains on the masks in STAGE.MASKS.")
        check_settings(cfg, model)

    def rehearse(self) -> None:
        """One step and one evaluation: a lack of memory must not show only days in."""
        cfg = self._without_inputs()
        cfg.SOLVER.MAX_ITER, cfg.SOLVER.COMPILE, cfg.DATALOADER.NUM_WORKERS = 1, "never", 0
        with tempfile.TemporaryDirectory() as cfg.OUTPUT_DIR:
            masks = None
            if self.cfg.STAGE.MASKS:
                masks = BlankMasks(Path(), len(division_of(cfg).categories), source_pool(cfg).sizes)
            Trainer(cfg, masks).train()
        gc.collect()
        torch.cuda.empty_cache()

    def work(self, sources: Pool) -> float:
        cfg = self.cfg
        passes = 1 + len(cfg.ADAPTATION.METHODS) - cfg.ADAPTATION.DACS.REPLACE_SOURCE
        forwards = 3 * passes + has_live_teacher(cfg)  # a backward pass costs two
        return (
            cfg.SOLVER.MAX_ITER * cfg.SOLVER.IMS_PER_BATCH * np.prod(cfg.INPUT.CROP.SIZE) * forwards
        )

    def disk(self, images: int) -> tuple[int, int]:
        size, solver = model_bytes(self.cfg), self.cfg.SOLVER
        has_teacher = has_live_teacher(self.cfg) or solver.EMA.KEEP_TEACHER
        checkpoint = size * (2 + has_teacher + (solver.OPTIMIZER != "SGD"))
        return size, 2 * checkpoint  # the old one stays until the new one is whole

    def run(self, title: str) -> None:
        trainer = Trainer(self.cfg, self._cached_masks() if self.cfg.STAGE.MASKS else None)
        self.earlier_seconds = trainer.earlier_seconds
        with progress(
            title, trainer.max_iter, trainer.start_iter, self.work(trainer.sources)
        ) as bar:
            trainer.register_hooks([ProgressHook(bar)])
            self._save(trainer.train())

    def clean_up(self) -> None:
        (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)

    def _without_inputs(self) -> CfgNode:
        """The config without the stages that it reads, which have not run yet."""
        settings = settings_of(self.cfg)
        return config_from({k: v for k, v in settings.items() if not is_under(k, "STAGE")})


@STAGE_REGISTRY.register()
class Masks(StageKind):
    """Runs the source category models over the source once, so that the fusers need not."""

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        self.cache = MaskCache.in_stage(self.folder, len(cfg.STAGE.MODELS))

    def check(self) -> None:
        if not self.cfg.STAGE.MODELS:
            raise DecError("This stage needs the models to predict with, in STAGE.MODELS.")

    def pool(self) -> Pool:
        return source_pool(self.cfg)

    def work(self, sources: Pool) -> float:
        return sources.sizes.prod(axis=1).sum() * len(self.cfg.STAGE.MODELS)

    def disk(self, images: int) -> tuple[int, int]:
        return images * MASK_BYTES, 0

    def is_whole(self) -> bool:
        return all(map(self.cache.has, range(len(self.pool()))))

    def run(self, title: str) -> None:
        pool, device = self.pool(), choose_device(self.cfg.MODEL.DEVICE)
        models = [load_model(path).to(device) for path in self.cfg.STAGE.MODELS]
        share = range(comm.get_rank(), len(pool), comm.get_world_size())
        missing = [index for index in share if not self.cache.has(index)]

        def predict(picture: np.ndarray) -> np.ndarray:
            image = torch.from_numpy(picture).to(device).permute(2, 0, 1)
            with predicting(device, self.cfg.SOLVER.AMP.ENABLED):
                return torch.stack([model.predict(image) for model in models]).cpu().numpy()

        pictures = threaded_map(lambda i: read_picture(pool.records[i]["file_name"]), missing)
        predicted = zip(missing, map(predict, pictures), strict=True)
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
        self._save(DEC.assemble(models, load_model(self.cfg.STAGE.FUSER)))
