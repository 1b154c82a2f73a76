"""A recipe's stages, and the settings of each."""

import re
from dataclasses import dataclass, field

from detectron2.config import CfgNode

from dec.config import NETWORK_SECTIONS
from dec.config_files import Settings, config_from, is_under, settings_of
from dec.console import warn
from dec.division import Division
from dec.errors import DecError
from dec.modeling import TableFuser, load_model
from dec.modeling.dec_model import check_fuser

# What every stage takes from the top level.
_SHARED = (
    "SEED",
    "CLASSES",
    "DATASETS.TRAIN",
    "DATASETS.TRAIN_WEIGHTS",
    "DATASETS.FRAME_STRIDE",
    "DATALOADER",
    "CUDNN_BENCHMARK",
    "MODEL.DEVICE",
    "SOLVER.AMP",
    "SOLVER.CHECKPOINT_PERIOD",
    "SOLVER.CHECKPOINT_ACTIVATIONS",
    "SOLVER.COMPILE",
)
_SCORING = ("DATASETS.TEST", "TEST")
_TARGET = ("ADAPTATION", "DATASETS.TARGET", "INPUT.TARGET")


@dataclass
class Draft:
    """A stage before it has a folder."""

    settings: Settings
    reads: dict[str, str | list[str]] = field(default_factory=dict)  # STAGE key: stages, by name
    is_row: bool = False  # of the results
    is_baseline: bool = False


class Recipe:
    """Turns a config into `drafts`, by name and in the order they run. `final` is the predictor."""

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.division = cfg, Division.from_config(cfg)
        self.drafts: dict[str, Draft] = {}
        self.final = final_row(cfg)
        if settings_of(cfg, "DEC.PRETRAINING"):
            if not cfg.DEC.WARM_START:
                raise DecError("DEC.PRETRAINING has no effect without DEC.WARM_START.")
            self.drafts["pretraining"] = self._source_model({}, "PRETRAINING")
        if self.division:
            self._add_dec(self.division)
        self._add_undivided()

    def _add_dec(self, division: Division) -> None:
        cfg = self.cfg
        members = {
            re.sub(r"\W+", "-", name).lower(): {"MODEL.CATEGORY": category.member_names}
            for name, category in division.categories.items()
        }
        if len(members) < len(division.categories) or "only" in members:
            raise DecError("DEC.CATEGORIES: names must differ in their letters, and not be 'only'.")
        if cfg.DEC.WARM_START or not cfg.DEC.FUSER:
            for name, category in members.items():
                self.drafts[f"source-{name}"] = self._source_model(category)
        if cfg.DEC.FUSER:
            check_fuser(load_model(cfg.DEC.FUSER), [*division.categories.values()], cfg.DEC.FUSER)
        else:
            self._add_fusers(division, [f"source-{name}" for name in members])
        for name, category in members.items():
            self.drafts[f"target-{name}"] = self._target_model(category, f"source-{name}")

        assemble = settings_of(cfg, "CLASSES", "MODEL.DEVICE", *_SCORING) | {
            "STAGE.KIND": "assemble"
        }
        models: dict[str, str | list[str]] = {"STAGE.MODELS": [f"target-{n}" for n in members]}
        if cfg.DEC.FUSER:
            self.drafts["dec"] = Draft(
                assemble | {"STAGE.FUSER": cfg.DEC.FUSER}, models, is_row=True
            )
        for row, fuser in [("dec", "ensemble"), ("dec-table", "table")]:
            if fuser in self.drafts:
                self.drafts[row] = Draft(assemble, models | {"STAGE.FUSER": fuser}, is_row=True)

    def _add_fusers(self, division: Division, source_models: list[str]) -> None:
        shared = self._on_fuser_sources(settings_of(self.cfg, *_SHARED))
        categories = {"DEC.CATEGORIES": {n: c.member_names for n, c in division.categories.items()}}
        masks: dict[str, str | list[str]] = {"STAGE.MASKS": "masks"}
        self.drafts["masks"] = Draft(
            shared | {"STAGE.KIND": "masks"}, {"STAGE.MODELS": source_models}
        )
        ensemble = {"MODEL.META_ARCHITECTURE": "EnsembleModel"} | self._role("ENSEMBLE")
        self.drafts["ensemble"] = Draft(self._scaled(shared | categories | ensemble), masks)
        if TableFuser.can_fuse(division):
            table = {"STAGE.KIND": "table", "MODEL.META_ARCHITECTURE": "TableFuser"}
            self.drafts["table"] = Draft(shared | categories | table, masks)
        else:
            warn("The division has too many combinations for a table, so there is no dec-table.")

    def _add_undivided(self) -> None:
        """The final model of a recipe without a division, and the baselines of any."""
        drafts = self.drafts
        if self.cfg.DEC.WARM_START:
            drafts["warm-start"] = self._source_model({})
            drafts["warm-start"].is_baseline = bool(self.division)
        drafts["source-only"] = self._target_model({}, "warm-start", adapt=False)
        if self.cfg.ADAPTATION.METHODS:
            drafts["undivided"] = self._target_model({}, "warm-start")
        for name in drafts.keys() & {"source-only", "undivided"}:
            drafts[name].is_row, drafts[name].is_baseline = True, name != self.final

    def _source_model(self, category: Settings, role: str = "SOURCE_MODELS") -> Draft:
        own = self._role(role)
        if self.cfg.DEC.WARM_START:
            if stray := [key for key in own if not key.startswith("SOLVER.")]:
                raise DecError(
                    f"DEC.SOURCE_MODELS.{stray[0]} has no effect with DEC.WARM_START: source "
                    f"models then have the target models' network and input. Set {stray[0]}."
                )
            own = _without_target(settings_of(self.cfg, "MODEL", "INPUT")) | own
            own["INPUT.TEST.BOX"] = self.cfg.INPUT.SOURCE.BOX  # their masks are of the source
        shared = self._on_fuser_sources(settings_of(self.cfg, *_SHARED, *_SCORING))
        return self._starting_from("pretraining", self._scaled(shared | own | category))

    def _target_model(self, category: Settings, warm_start: str, adapt: bool = True) -> Draft:
        settings = settings_of(self.cfg, *_SHARED, *_SCORING, *NETWORK_SECTIONS, *_TARGET)
        if not (adapt and self.cfg.ADAPTATION.METHODS):
            settings = _without_target(settings)
        return self._starting_from(warm_start, self._scaled(settings | category))

    def _starting_from(self, stage: str, settings: Settings) -> Draft:
        if not self.cfg.DEC.WARM_START or stage not in self.drafts:
            return Draft(settings)
        settings.pop("MODEL.WEIGHTS", None)  # those start the first stage of the chain
        return Draft(settings, {"STAGE.START_FROM": stage})

    def _on_fuser_sources(self, settings: Settings) -> Settings:
        if not (sources := self.cfg.DEC.FUSER_SOURCES):
            return settings
        if self.cfg.DEC.WARM_START:
            raise DecError("DEC.FUSER_SOURCES would leak into the target models by DEC.WARM_START.")
        return settings | {"DATASETS.TRAIN": sources, "DATASETS.TRAIN_WEIGHTS": []}

    def _role(self, role: str) -> Settings:
        prefix = f"DEC.{role}."
        own = {k.removeprefix(prefix): v for k, v in settings_of(self.cfg, f"DEC.{role}").items()}
        if not own:
            raise DecError(f"The recipe needs DEC.{role}, with the settings to train by.")
        return own

    def _scaled(self, settings: Settings) -> Settings:
        solver, scale = config_from(settings).SOLVER, self.cfg.DEC.STEP_SCALE
        return settings | {
            "SOLVER.MAX_ITER": max(round(solver.MAX_ITER * scale), 1),
            "SOLVER.WARMUP_ITERS": round(solver.WARMUP_ITERS * scale),
        }


def final_row(cfg: CfgNode) -> str:
    """The name of the stage whose model is the recipe's predictor."""
    if cfg.DEC.DIVISION or cfg.DEC.CATEGORIES:
        return "dec"
    return "undivided" if cfg.ADAPTATION.METHODS else "source-only"


def _without_target(settings: Settings) -> Settings:
    """So that one source-trained model serves every target and UDA method."""
    return {key: value for key, value in settings.items() if not is_under(key, *_TARGET)}
