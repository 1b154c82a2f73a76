"""A recipe's stages, and the settings of each."""

from dataclasses import dataclass, field

from detectron2.config import CfgNode
from detectron2.utils.registry import Registry

from dec.config import NETWORK_SECTIONS
from dec.config_files import Settings, config_from, is_under, settings_of
from dec.division import Division
from dec.engine.methods import method_classes, reads_target
from dec.errors import DecError
from dec.modeling import SharedDEC, TableFuser, load_model
from dec.modeling.dec_model import check_fuser
from dec.modeling.fusers import division_of
from dec.utils.console import warn

# What every stage takes from the top level.
_SHARED = (
    "PROJECTS",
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
_TARGET = ("ADAPTATION", "DATASETS.TARGET", "INPUT.TARGET", "INPUT.SOURCE.LAB")

RECIPE_REGISTRY = Registry("RECIPE")
RECIPE_REGISTRY.__doc__ = "Subclasses of `Recipe`. Each says which configs it `applies_to`."


@dataclass
class StageSpec:
    """A stage before it has a folder."""

    settings: Settings
    reads: dict[str, str | list[str]] = field(default_factory=dict)  # STAGE key: stages, by name
    is_row: bool = False  # of the results
    is_baseline: bool = False  # the recipe sets it: no result of the method needs this stage


class Recipe:
    """Turns a config into `specs`, by name and in the order they run. `final` is the predictor."""

    adapted_row = "undivided"

    def __init__(self, cfg: CfgNode) -> None:
        self.cfg, self.division = cfg, Division.from_config(cfg)
        self.specs: dict[str, StageSpec] = {}
        self.is_shared = SharedDEC.__name__ == cfg.MODEL.META_ARCHITECTURE
        # What makes the top-level network an undivided one.
        self.undivided: Settings = {}
        if self.is_shared:
            self.undivided = {"MODEL.META_ARCHITECTURE": "Segmenter", "MODEL.BRANCH_BLOCKS": 0}
        elif cfg.MODEL.BRANCH_BLOCKS:
            raise DecError("MODEL.BRANCH_BLOCKS has no effect unless the model is SharedDEC.")
        if settings_of(cfg, "DEC.PRETRAINING"):
            if not cfg.DEC.WARM_START:
                raise DecError("DEC.PRETRAINING has no effect without DEC.WARM_START.")
            if self.is_shared:
                raise DecError("SharedDEC shares all its steps already. Remove DEC.PRETRAINING.")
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
        undivided = self.add_undivided()
        return "dec" if self.division else undivided

    def _mark_baselines(self) -> None:
        needed = {self.final, "dec-table"}
        for name, spec in reversed(self.specs.items()):
            spec.is_baseline = name not in needed
            for read in spec.reads.values() if name in needed else []:
                needed.update([read] if isinstance(read, str) else read)

    def _add_shared_dec(self, division: Division) -> None:
        if self.cfg.DEC.FUSER or self.cfg.DEC.FUSER_SOURCES:
            raise DecError("SharedDEC fuses by its probabilities, and takes no DEC.FUSER.")
        categories = _categories(division)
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

        assemble = settings_of(cfg, "PROJECTS", "CLASSES", "MODEL.DEVICE", *_SCORING)
        assemble["STAGE.KIND"] = "assemble"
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
        if "INPUT.SOURCE.LAB" in ensemble:
            raise DecError("DEC.ENSEMBLE reads masks, which INPUT.SOURCE.LAB cannot recolour.")
        self.specs["ensemble"] = StageSpec(self.scaled(shared | categories | ensemble), masks)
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
        if self.cfg.DEC.WARM_START:
            if stray := [key for key in own if not key.startswith("SOLVER.")]:
                raise DecError(
                    f"DEC.SOURCE_MODELS.{stray[0]} has no effect with DEC.WARM_START: source "
                    f"models then have the target models' network and input. Set {stray[0]}."
                )
            own = _without_target(settings_of(self.cfg, "MODEL", "INPUT")) | own
            own["INPUT.TEST.BOX"] = self.cfg.INPUT.SOURCE.BOX  # their masks are of the source
        shared = self.shared(*_SCORING, target="INPUT.SOURCE.LAB" in own)
        settings = self._on_fuser_sources(shared) | own | changes
        return self._starting_from("pretraining", self.scaled(settings))

    def target_model(self, changes: Settings, warm_start: str, adapt: bool = True) -> StageSpec:
        """The top-level network with these changes. With DEC.WARM_START, it follows that stage."""
        settings = self.shared(*_SCORING, *NETWORK_SECTIONS, *_TARGET)
        if not (adapt and reads_target(self.cfg)):
            settings = _without_target(settings)
        else:
            for method in method_classes(self.cfg):
                settings |= self.shared(*getattr(method, "config_sections", ()))
        return self._starting_from(warm_start, self.scaled(settings | changes))

    def shared(self, *sections: str, target: bool = False) -> Settings:
        """What every stage takes from the top level, and these sections besides."""
        return settings_of(self.cfg, *_SHARED, *sections, *["DATASETS.TARGET"] * target)

    def role(self, section: str) -> Settings:
        """The settings of a `network_role`, as top-level ones."""
        own = {k.removeprefix(f"{section}."): v for k, v in settings_of(self.cfg, section).items()}
        if not own:
            raise DecError(f"The recipe needs {section}, with the settings to train by.")
        return own

    def scaled(self, settings: Settings) -> Settings:
        """With DEC.STEP_SCALE applied."""
        solver, scale = config_from(settings).SOLVER, self.cfg.DEC.STEP_SCALE
        return settings | {
            "SOLVER.MAX_ITER": max(round(solver.MAX_ITER * scale), 1),
            "SOLVER.WARMUP_ITERS": round(solver.WARMUP_ITERS * scale),
        }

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


def _without_target(settings: Settings) -> Settings:
    """So that one source-trained model serves every target and UDA method."""
    return {key: value for key, value in settings.items() if not is_under(key, *_TARGET)}
