"""A recipe's stages with their keys and folders, before any of them runs."""

import os
from pathlib import Path

from detectron2.config import CfgNode

from dec.config_files import Settings, config_from
from dec.data.catalog import full_name
from dec.modeling.weights import is_remote
from dec.pipeline import folders
from dec.pipeline.keys import Data, identity
from dec.pipeline.recipe import StageSpec, build_recipe
from dec.pipeline.stage import Stage, key_on_disk
from dec.utils.hashing import digest


class Plan:
    """The stages of a recipe by name, in order.

    With a `store`, a stage's folder is named after its key, and the run's folder links to it.
    """

    def __init__(self, cfg: CfgNode, data: Data, store: Path | None, baselines: bool) -> None:
        self.cfg, self.data, self.store = cfg, data, store and store.expanduser().absolute()
        self.output = output = Path(cfg.OUTPUT_DIR).expanduser().absolute()
        self.recipe = build_recipe(cfg)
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
        settings = with_full_paths(spec.settings)
        for key, names in spec.reads.items():
            if isinstance(names, list):
                settings[key] = [str(self.stages[name].folder) for name in names]
            else:
                settings[key] = str(self.stages[names].folder)
        cfg = config_from(settings)
        found = identity(cfg, self.data, lambda path: self._keys.get(path) or key_on_disk(path))
        cfg.OUTPUT_DIR = str(self._folder(name, digest(found)))
        self._keys[cfg.OUTPUT_DIR] = digest(found)
        return Stage(name, cfg, found)

    def _folder(self, name: str, key: str) -> Path:
        place = self.output / name
        if folders.read_record(place / folders.STAGE_FILE).get("key") == key:
            return place.resolve() if place.is_symlink() else place  # stays where it was begun
        return self.store / key if self.store else place


def with_full_paths(settings: Settings) -> Settings:
    """The settings as they hold in any working directory."""
    full = dict(settings)
    for key, value in settings.items():
        if key in ("DATASETS.TRAIN", "DATASETS.TARGET", "DATASETS.TEST", "DEC.FUSER_SOURCES"):
            full[key] = [full_name(name) for name in value]
        elif key.endswith((".WEIGHTS", ".FUSER", ".TEACHER")) and value and not is_remote(value):
            full[key] = os.path.abspath(os.path.expanduser(value))
    return full
