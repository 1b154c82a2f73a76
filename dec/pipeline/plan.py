"""A recipe's stages with their keys and folders, before any of them runs."""

from functools import cached_property
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config import Settings
from dec.config.format1 import format_1_key
from dec.config.nodes import prediction_settings
from dec.pipeline import folders
from dec.pipeline.keys import differences
from dec.pipeline.pools import PoolCache
from dec.pipeline.recipe import StageSpec, build_recipe
from dec.pipeline.stage import Stage, key_on_disk
from dec.pipeline.unread import refuse_unread


class Plan:
    """The stages of a recipe by name, in order.

    With a `store`, a stage's folder is named after its key, and the run's folder links to it.
    """

    def __init__(self, cfg: CfgNode, data: PoolCache, store: Path | None, baselines: bool) -> None:
        self.cfg, self.data, self.store = cfg, data, store and store.expanduser().absolute()
        self.output = output = Path(cfg.OUTPUT_DIR).expanduser().absolute()
        self.recipe = build_recipe(cfg)
        refuse_unread(cfg, lambda x: (self.recipe if x is cfg else build_recipe(x)).read_settings())
        self.stages: dict[str, Stage] = {}
        self._keys: dict[str, str] = {}  # by folder
        for name, spec in self.recipe.specs.items():
            self.stages[name] = self._stage(name, spec)
        # Baselines that an earlier command finished stay in the results.
        for name, spec in self.recipe.specs.items():
            is_wanted = baselines or not spec.is_baseline
            if not (is_wanted or ((output / name).exists() and self.stages[name].is_finished())):
                del self.stages[name]

    def rows(self) -> list[Stage]:
        """The stages that are scored against each other: baselines first."""
        specs = self.recipe.specs
        rows = [stage for name, stage in self.stages.items() if specs[name].is_row]
        return sorted(
            rows,
            key=lambda stage: (stage.name != "source-only", not specs[stage.name].is_baseline),
        )

    def conflicts(self) -> dict[str, str]:
        """By stage, how the work that the run's folder holds under its name differs."""
        changes = {name: stage.conflict(self.output / name) for name, stage in self.stages.items()}
        return {name: changed for name, changed in changes.items() if changed}

    def link(self, stage: Stage) -> None:
        """Make the stage's name in the run's folder lead to its folder.

        Other work under that name stays until the stage has finished.
        """
        place = self.output / stage.name
        if stage.folder != place and stage.conflict(place) and not stage.is_finished():
            return
        if place.is_symlink():
            place.unlink()
        if stage.folder != place:
            if place.exists():
                folders.remove(place)
            for folder in (stage.folder, self.output):
                folder.mkdir(parents=True, exist_ok=True)
            place.symlink_to(stage.folder, target_is_directory=True)

    def _stage(self, name: str, spec: StageSpec) -> Stage:
        settings, place = spec.settings | self._predicting(spec), self.output / name
        for key, names in spec.reads.items():
            is_one = isinstance(names, str)
            paths = [str(self.stages[str(x)].folder) for x in ([names] if is_one else names)]
            settings[key] = paths[0] if is_one else paths
        stage = Stage.at(place, settings, self.data, self._key_of)
        if stage.record:  # it stays where it was begun
            stage.cfg.OUTPUT_DIR = str(place.resolve() if place.is_symlink() else place)
        elif (
            not place.exists()
            and (old := format_1_key(settings, stage.identity)) in self._named_keys
        ):
            stage.key = old  # its folder was deleted, and the stages after it know it so
        elif self.store:
            equal = (
                x["key"] for x in self._stored if not differences(x["identity"], stage.identity)
            )
            stage.key = next(equal, stage.key)
            stage.cfg.OUTPUT_DIR = str(self.store / stage.key)
        self._keys[str(stage.folder)] = stage.key
        return stage

    def _key_of(self, path: str) -> str:
        return self._keys.get(path) or key_on_disk(path)

    def _predicting(self, spec: StageSpec) -> Settings:
        """How the models that a stage reads predict. Their files may have older settings."""
        if not (models := spec.reads.get("STAGE.MODELS")):
            return {}
        settings = prediction_settings(self.stages[models[0]].cfg)
        if fuser := spec.reads.get("STAGE.FUSER"):
            own = prediction_settings(self.stages[str(fuser)].cfg)
            settings |= {f"DEC.ENSEMBLE.{key}": value for key, value in own.items()}
        return settings

    @cached_property
    def _named_keys(self) -> str:
        """The text of the run's records, which holds the keys of the stages that they read."""
        files = [*self.output.glob(f"*/{folders.STAGE_FILE}"), *self.output.glob(folders.RUN_FILE)]
        return "".join(file.read_text(errors="replace") for file in files)

    @cached_property
    def _stored(self) -> list[dict[str, Any]]:
        """The records of the store's stages. An earlier release gave equal work another key."""
        files = self.store.glob(f"*/{folders.STAGE_FILE}") if self.store else []
        return list(map(folders.read_record, sorted(files)))
