"""A recipe's stages, and the settings of each."""

from dataclasses import dataclass, field, replace

from detectron2.config import CfgNode

from dec.classes import Classes
from dec.config import Settings, is_under, settings_of
from dec.config.declaration import DECLARED, NETWORK_SECTIONS
from dec.config.nodes import defaults, read_by_stage
from dec.division import Category, Division
from dec.engine.methods import reads_target
from dec.errors import DecError
from dec.modeling import SharedDEC, TableFuser, load_model
from dec.modeling.dec_model import check_fuser
from dec.modeling.fusers import division_of
from dec.registries import RECIPE_REGISTRY
from dec.utils.console import warn

_SCORING = ("DATASETS.TEST", "TEST")
_OUR_SECTIONS = (*NETWORK_SECTIONS, "ADAPTATION", "DATASETS", "TEST", "DEC", "STAGE")
_NO_TARGET: Settings = {"ADAPTATION.METHODS": [], "DATASETS.TARGET": [], "INPUT.SOURCE.LAB": False}


@dataclass
class StageSpec:
    """A stage before it has a folder."""

    settings: Settings
    reads: dict[str, str | list[str]] = field(default_factory=dict)  # STAGE key: stages, by name
    is_row: bool = False  # of the results
    is_baseline: bool = False  # the recipe sets it: no result of the method needs this stage
    role: str = ""  # the section that its network's settings come from; empty: the top level

    def read_settings(self) -> Settings:
        """All that the stage will read, with the names of other stages in place of their paths."""
        return read_by_stage(self.settings | self.reads)


class Recipe:
    """Turns a config into `specs`, by name and in the order they run. `final` is the predictor."""

    adapted_row = "undivided"

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.stated, self.division = cfg, settings_of(cfg), Division.from_config(cfg)
        Category.from_config(cfg)  # it checks the number of classes
        if self.division and cfg.MODEL.CATEGORY:
            raise DecError(
                "The division gives each model its MODEL.CATEGORY. Remove one of the two."
            )
        self.specs: dict[str, StageSpec] = {}
        self.is_shared = SharedDEC.__name__ == cfg.MODEL.META_ARCHITECTURE
        # What makes the top-level network an undivided one.
        self.undivided: Settings = (
            {"MODEL.META_ARCHITECTURE": "Segmenter"} if self.is_shared else {}
        )
        if cfg.DEC.WARM_START and not self.is_shared and settings_of(cfg, "DEC.PRETRAINING"):
            self.specs["pretraining"] = self.source_model({}, "DEC.PRETRAINING")
        self.final = self.add_stages()
        self._mark_baselines()

    @classmethod
    def applies_to(cls, cfg: CfgNode) -> bool:
        return True

    def add_stages(self) -> str:
        """Fill `specs`, and return the name of the predictor's."""
        if self.is_shared:
            self._add_shared_dec(division_of(self.cfg))
        elif self.division:
            self._add_dec(self.division)
        elif groups := self.cfg.DEC.BASELINE_CATEGORIES:
            classes = Classes.from_config(self.cfg)
            self._add_shared_dec(Division.of(classes, groups, "DEC.BASELINE_CATEGORIES"))
        undivided = self.add_undivided()
        return "dec" if self.division else undivided

    def _mark_baselines(self) -> None:
        needed = {self.final, "dec-table"}
        for name, spec in reversed(self.specs.items()):
            spec.is_baseline = name not in needed
            for read in spec.reads.values() if name in needed else []:
                needed.update([read] if isinstance(read, str) else read)

    def _add_shared_dec(self, division: Division) -> None:
        categories = _categories(division) | {"MODEL.META_ARCHITECTURE": SharedDEC.__name__}
        if self.cfg.DEC.WARM_START:
            self.specs["source-shared"] = self.source_model(categories)
        self.specs["dec"] = self.target_model(categories, "source-shared")
        self.specs["dec"].is_row = True

    def _add_dec(self, division: Division) -> None:
        cfg = self.cfg
        members = {
            folder: {"MODEL.CATEGORY": division.categories[name].member_names}
            for name, folder in division.folder_names().items()
        }
        if "only" in members:
            raise DecError("DEC.CATEGORIES: no category can be named 'only', as in source-only.")
        if cfg.DEC.WARM_START or not cfg.DEC.FUSER:
            for name, category in members.items():
                self.specs[f"source-{name}"] = self.source_model(category)
        if cfg.DEC.FUSER:
            check_fuser(load_model(cfg.DEC.FUSER), [*division.categories.values()], cfg.DEC.FUSER)
        else:
            self._add_fusers(division, [f"source-{name}" for name in members])
        for name, category in members.items():
            self.specs[f"target-{name}"] = self.target_model(category, f"source-{name}")

        assemble = self.shared(*_SCORING) | {"STAGE.KIND": "assemble"}
        models: dict[str, str | list[str]] = {"STAGE.MODELS": [f"target-{n}" for n in members]}
        if cfg.DEC.FUSER:
            self.specs["dec"] = StageSpec(
                assemble | {"STAGE.FUSER": cfg.DEC.FUSER}, models, is_row=True
            )
        for row, fuser in [("dec", "ensemble"), ("dec-table", "table")]:
            if fuser in self.specs:
                self.specs[row] = StageSpec(assemble, models | {"STAGE.FUSER": fuser}, is_row=True)

    def _add_fusers(self, division: Division, source_models: list[str]) -> None:
        shared = self._on_fuser_sources(self.shared())
        categories = _categories(division)
        masks: dict[str, str | list[str]] = {"STAGE.MASKS": "masks"}
        self.specs["masks"] = StageSpec(
            shared | {"STAGE.KIND": "masks"}, {"STAGE.MODELS": source_models}
        )
        ensemble = {"MODEL.META_ARCHITECTURE": "EnsembleModel"} | self.role("DEC.ENSEMBLE")
        self.specs["ensemble"] = StageSpec(
            self.scaled(shared | categories | ensemble), masks, role="DEC.ENSEMBLE"
        )
        if TableFuser.can_fuse(division):
            table = {"STAGE.KIND": "table", "MODEL.META_ARCHITECTURE": "TableFuser"}
            self.specs["table"] = StageSpec(shared | categories | table, masks)
        else:
            warn("The division has too many combinations for a table, so there is no dec-table.")

    def add_source_only(self) -> list[str]:
        """The undivided models that never see the target. Returns their names, in order."""
        if self.cfg.DEC.WARM_START:
            self.specs["warm-start"] = self.source_model(self.undivided)
        self.specs["source-only"] = self.target_model(self.undivided, "warm-start", adapt=False)
        self.specs["source-only"].is_row = True
        return [name for name in ("warm-start", "source-only") if name in self.specs]

    def add_undivided(self) -> str:
        """The undivided models, which are also the baselines. Returns the name of the last."""
        self.add_source_only()
        if not reads_target(self.cfg):
            return "source-only"
        self.specs[self.adapted_row] = self.target_model(self.undivided, "warm-start")
        self.specs[self.adapted_row].is_row = True
        return self.adapted_row

    def source_model(self, changes: Settings, role: str = "DEC.SOURCE_MODELS") -> StageSpec:
        own = self.role(role)
        if self.cfg.DEC.WARM_START:  # they then have the target models' network and input
            own = {key: value for key, value in own.items() if is_under(key, "SOLVER")}
            own = settings_of(self.cfg, "MODEL", "INPUT") | _NO_TARGET | own
            own["INPUT.TEST.BOX"] = list(self.cfg.INPUT.SOURCE.BOX)  # their masks are of the source
            own["INPUT.TEST.MEGAPIXELS"] = self.cfg.INPUT.SOURCE.MEGAPIXELS
        shared = self.shared(*_SCORING, target=own.get("INPUT.SOURCE.LAB", False))
        settings = self._on_fuser_sources(shared) | own | changes
        return replace(self._starting_from("pretraining", self.scaled(settings)), role=role)

    def target_model(self, changes: Settings, warm_start: str, adapt: bool = True) -> StageSpec:
        """The top-level network with these changes. With DEC.WARM_START, it follows that stage."""
        settings = {key: x for key, x in self.stated.items() if not is_under(key, "DEC", "STAGE")}
        if not (adapt and reads_target(self.cfg)):  # so one model serves every target and method
            settings |= _NO_TARGET
        return self._starting_from(warm_start, self.scaled(settings | changes))

    def shared(self, *sections: str, target: bool = False) -> Settings:
        """What every stage takes from the top level, and these sections besides."""
        wanted = (*sections, *["DATASETS.TARGET"] * target)
        return {k: x for k, x in self.stated.items() if is_under(k, *wanted) or _is_shared(k)}

    def role(self, section: str) -> Settings:
        """The settings of a role, as top-level ones."""
        own = {k.removeprefix(f"{section}."): v for k, v in settings_of(self.cfg, section).items()}
        if not own:
            raise DecError(f"The recipe needs {section}, with the settings to train by.")
        return own

    def scaled(self, settings: Settings) -> Settings:
        """A training's settings, with DEC.STEP_SCALE applied and with those of plugins."""
        values, scale = defaults() | settings, self.cfg.DEC.STEP_SCALE
        added = {key: x for key, x in self.stated.items() if not is_under(key, *_OUR_SECTIONS)}
        if self.cfg.DEC.SCALE_ENCODER_RATE and scale > 1:  # so that it drifts no further
            rate = values["SOLVER.BACKBONE_MULTIPLIER"] / scale
            settings = settings | {"SOLVER.BACKBONE_MULTIPLIER": rate}
        return (
            added
            | settings
            | {
                "SOLVER.MAX_ITER": max(round(values["SOLVER.MAX_ITER"] * scale), 1),
                "SOLVER.WARMUP_ITERS": round(values["SOLVER.WARMUP_ITERS"] * scale),
            }
        )

    def read_settings(self) -> Settings:
        """Those of the config's settings that the recipe reads, or any of its stages."""
        values, read = defaults() | self.stated, set()
        for spec in self.specs.values():
            for key in spec.read_settings().keys() & spec.settings.keys():
                is_roles = f"{spec.role}.{key}" in self.stated
                if self.cfg.DEC.WARM_START and spec.role == "DEC.SOURCE_MODELS":
                    is_roles &= is_under(key, "SOLVER")
                read.add(f"{spec.role}.{key}" if is_roles else key)
        read |= {key for key, setting in DECLARED.items() if setting.recipe.holds(values)}
        return {key: value for key, value in self.stated.items() if key in read}

    def _starting_from(self, stage: str, settings: Settings) -> StageSpec:
        if not self.cfg.DEC.WARM_START or stage not in self.specs:
            return StageSpec(settings)
        settings.pop("MODEL.WEIGHTS", None)  # those start the first stage of the chain
        return StageSpec(settings, {"STAGE.START_FROM": stage})

    def _on_fuser_sources(self, settings: Settings) -> Settings:
        if not (sources := self.cfg.DEC.FUSER_SOURCES):
            return settings
        if self.cfg.DEC.WARM_START:
            raise DecError("DEC.FUSER_SOURCES would leak into the target models by DEC.WARM_START.")
        return settings | {"DATASETS.TRAIN": sources, "DATASETS.TRAIN_WEIGHTS": []}


def recipe_class(cfg: CfgNode) -> type[Recipe]:
    found = {name: recipe for name, recipe in RECIPE_REGISTRY if recipe.applies_to(cfg)}
    if len(found) > 1:
        raise DecError(f"The config asks for recipes that do not combine: {' and '.join(found)}.")
    return next(iter(found.values()), Recipe)


def build_recipe(cfg: CfgNode) -> Recipe:
    return recipe_class(cfg)(cfg)


def _categories(division: Division) -> Settings:
    return {"DEC.CATEGORIES": {name: c.member_names for name, c in division.categories.items()}}


def _is_shared(key: str) -> bool:
    return key in DECLARED and DECLARED[key].shared
