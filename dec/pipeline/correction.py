"""The stages of `dec correct`: a trained model is tuned on labelled images of its target."""

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from dec.classes import Classes
from dec.config import Settings, is_under, settings_of
from dec.data.pool import labelled_surveys
from dec.data.records import read_record_image
from dec.device import choose_device, predicting
from dec.division import Category
from dec.errors import DecError
from dec.evaluation.evaluator import SegmentationEvaluator
from dec.evaluation.scoring import input_size_of
from dec.modeling import DEC, Model, load_model
from dec.modeling.inheritance import load_whole, networks_of
from dec.modeling.model_file import model_path, model_settings
from dec.pipeline.folders import SCORES_FILE, write_record
from dec.pipeline.recipe import Recipe, StageSpec
from dec.pipeline.stages import StageKind
from dec.registries import RECIPE_REGISTRY, STAGE_REGISTRY
from dec.utils.console import track

BEFORE, CORRECTED, HELD_OUT = "before", "corrected", "held-out"
_MOST_FOLDS = 3  # each costs as much as the tuning itself
_ALONE: Settings = {"DATASETS.LABELLED_SHARE": 1.0}


@RECIPE_REGISTRY.register()
class Correction(Recipe):
    """The networks are those in the model file. The config says how they train."""

    def __init__(self, cfg: CfgNode) -> None:
        super().__init__(cfg)
        for spec in self.specs.values():
            spec.is_baseline = False

    @classmethod
    def applies_to(cls, cfg: CfgNode) -> bool:
        return bool(cfg.DEC.CORRECTS)

    def add_stages(self) -> str:
        cfg, path = self.cfg, model_path(self.cfg.DEC.CORRECTS).absolute()
        self.model = load_whole(path)
        known, names = self.model.category.labels.names, Classes.from_config(cfg).names
        if names[: len(known)] != known:
            raise DecError(f"CLASSES.NAMES must start with those of {path}: {', '.join(known)}.")
        if not cfg.DATASETS.LABELLED:
            raise DecError("DEC.CORRECTS needs the corrections, in DATASETS.LABELLED.")
        self.added = list(names[len(known) :])
        copy = {"STAGE.KIND": "copy", "STAGE.MODELS": [str(path)]}
        scoring = self.shared("DATASETS.TEST", "TEST") | settings_of(self.model.cfg, "CLASSES")
        self.specs[BEFORE] = StageSpec(scoring | copy, is_row=True)
        self._add_tuning(CORRECTED, {})
        self.specs[CORRECTED].is_row = True
        if len(cfg.DEC.IN_TURN) > 1:
            self._add_held_out()
        return CORRECTED

    def _add_held_out(self) -> None:
        folds = {f"fold-{n}": x for n, x in enumerate(folds_of(self.cfg.DEC.IN_TURN), start=1)}
        for name, images in folds.items():
            self._add_tuning(name, {"DATASETS.HELD_OUT": images, "DATASETS.TEST": []})
        settings = self.shared("DEC.IN_TURN") | _ALONE | {"STAGE.KIND": "heldout"}
        self.specs[HELD_OUT] = StageSpec(settings, {"STAGE.MODELS": [*folds, BEFORE]})

    def _add_tuning(self, name: str, changes: Settings) -> None:
        categories = {key: x.member_names for key, x in self.model.categories.items()}
        if categories:
            categories[next(reversed(categories))] += self.added
        division = settings_of(self.cfg, "DEC.CATEGORIES") or {"DEC.CATEGORIES": categories}
        if not isinstance(self.model, DEC):
            self.specs[name] = self._tuning(self.model, changes | (division if categories else {}))
            return
        parts = [f"{name}-{folder}" for folder in self.model.fuser.division.folder_names().values()]
        members = division["DEC.CATEGORIES"].values()
        for part, network, own in zip(parts, networks_of(self.model), members, strict=True):
            unscored = {"MODEL.CATEGORY": own, "DATASETS.TEST": []}
            self.specs[part] = self._tuning(network, changes | unscored)
        fuser = BEFORE
        if self.added:  # the fuser has never seen such masks
            masks, fuser, shared = f"{name}-masks", f"{name}-table", self.shared() | _ALONE
            shared |= {key: x for key, x in changes.items() if key == "DATASETS.HELD_OUT"}
            self.specs[masks] = StageSpec(shared | {"STAGE.KIND": "masks"}, {"STAGE.MODELS": parts})
            table = {"STAGE.KIND": "table", "MODEL.META_ARCHITECTURE": "TableFuser"}
            self.specs[fuser] = StageSpec(shared | division | table, {"STAGE.MASKS": masks})
        assemble = self.shared("DATASETS.TEST", "TEST") | changes | {"STAGE.KIND": "assemble"}
        self.specs[name] = StageSpec(assemble, {"STAGE.MODELS": parts, "STAGE.FUSER": fuser})

    def _tuning(self, network: Model, changes: Settings) -> StageSpec:
        stored = {
            k: x for k, x in model_settings(network.cfg).items() if not is_under(k, "CLASSES")
        }
        own = {key: x for key, x in self.stated.items() if not is_under(key, "DEC", "STAGE")}
        return StageSpec(self.scaled(stored | own | changes), {"STAGE.START_FROM": BEFORE})


def folds_of(names: list[str]) -> list[list[str]]:
    count = min(len(names), _MOST_FOLDS)
    return [list(names[start::count]) for start in range(count)]


@STAGE_REGISTRY.register()
class Copy(StageKind):
    """The model file in STAGE.MODELS, as a stage that can be scored and started from."""

    reads_sources = False

    def disk(self, images: int) -> tuple[int, int]:
        return model_path(self.cfg.STAGE.MODELS[0]).stat().st_size, 0

    def run(self, title: str) -> None:
        self._save(load_model(self.cfg.STAGE.MODELS[0]))


@STAGE_REGISTRY.register()
class HeldOut(StageKind):
    """Scores each image of DEC.IN_TURN with the fold that lacked it, and with the first model."""

    def disk(self, images: int) -> tuple[int, int]:
        return 0, 0

    def is_whole(self) -> bool:
        return (self.folder / SCORES_FILE).exists()

    def run(self, title: str) -> None:
        *tuned, first = self.cfg.STAGE.MODELS
        found = labelled_surveys(self.cfg)[-1]
        records = {record["image_id"]: record for record in found.records}
        if unknown := set(self.cfg.DEC.IN_TURN) - records.keys():
            raise DecError(f"DEC.IN_TURN: {found.dataset.name} has no image '{min(unknown)}'.")
        folds, device = folds_of(self.cfg.DEC.IN_TURN), choose_device(self.cfg.MODEL.DEVICE)
        jobs = {
            BEFORE: {first: self.cfg.DEC.IN_TURN},
            CORRECTED: dict(zip(tuned, folds, strict=True)),
        }
        scores = {}
        for row, images_by_model in jobs.items():
            evaluator = SegmentationEvaluator(found.dataset, Category.from_config(self.cfg))
            for path, names in images_by_model.items():
                model, own = (
                    load_model(path).to(device),
                    names[comm.get_rank() :: comm.get_world_size()],
                )
                evaluator.input_size = input_size_of(model, evaluator.protocol)
                for record in track(map(records.__getitem__, own), title, len(own)):
                    image = torch.from_numpy(read_record_image(record)).to(device).permute(2, 0, 1)
                    with predicting(device):
                        evaluator.process([record], [{"sem_seg": model.predict(image)}])
            evaluator.dataset.subset = "held out in turn"
            scores[row] = {"corrections": evaluator.scores()}
        if comm.is_main_process():
            write_record(self.folder / SCORES_FILE, {"scores": scores})
