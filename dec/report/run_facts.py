"""What a run's folder says of itself: its stages, what each is, and which ones to compare."""

import shlex
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config import load_config, settings_of
from dec.engine.methods import reads_target
from dec.errors import DecError
from dec.evaluation.evaluator import Scores
from dec.evaluation.tables import percent
from dec.modeling import SharedDEC
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline.folders import (
    CONFIG_FILE,
    RESULTS_FILE,
    RUN_FILE,
    SCORES_FILE,
    STAGE_FILE,
    read_record,
)
from dec.pipeline.run_folder import SEEDS_FILE
from dec.pipeline.stage import Stage
from dec.report.wording import listed
from dec.utils.console import duration

_ROLES = {"Sources": "TRAIN", "Targets": "TARGET", "Labelled": "LABELLED", "Validation": "TEST"}
_FUSERS = {"table": "A lookup table", "train": "A trained ensemble network"}  # by kind of stage


class RunFacts:
    """It goes by what the stages' configs say, so it holds for any recipe's names."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.record = folder, read_record(folder / RUN_FILE)
        results = _checked_results(folder / RESULTS_FILE)
        self.rows: dict[str, dict[str, Scores]] = results["rows"]
        self.seconds: dict[str, float] = results["seconds"]

    @cached_property
    def seeds(self) -> dict[str, dict[str, Any]]:
        """By row and dataset, the figures of `dec run --seeds`, if any."""
        return read_record(self.folder / SEEDS_FILE).get("rows", {})

    @cached_property
    def held_out(self) -> dict[str, dict[str, Scores]]:
        """As `rows`, from corrections that were held out in turn, if the run did that."""
        folders = (x.folder for x in self.stages.values() if x.cfg.STAGE.KIND == "heldout")
        return next((read_record(x / SCORES_FILE).get("scores", {}) for x in folders), {})

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """All that it has, by dataset and then by row."""
        turned: dict[str, dict[str, Scores]] = {}
        for row, datasets in [*self.rows.items(), *self.held_out.items()] if self.seconds else []:
            for dataset, scores in datasets.items():
                turned.setdefault(dataset, {})[row] = scores
        return turned

    @cached_property
    def cfg(self) -> CfgNode:
        return load_config(self.folder / CONFIG_FILE)

    @property
    def settings(self) -> str:
        """The text of its config."""
        path = self.folder / CONFIG_FILE
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    @property
    def data(self) -> dict[str, list[str]]:
        """The paths or catalog names of its datasets by role; none if its config is unreadable."""
        with suppress(DecError):
            return {role: self.cfg.DATASETS.get(key, []) for role, key in _ROLES.items()}
        return {}

    @property
    def command(self) -> str:
        """The one that made its results, or if that is not known, one that makes them."""
        same = ["dec", "run", "--config-file", str(self.folder.absolute() / CONFIG_FILE)]
        return self.record.get("command") or shlex.join(same)

    @cached_property
    def stage_names(self) -> list[str]:
        """The stages whose folders hold this run's work, and not an earlier or a later one's."""
        keys = self.record.get("stages", {})
        names = self.seconds or keys or sorted(x.name for x in self.folder.iterdir() if x.is_dir())
        return [
            name
            for name in names
            if name not in keys
            or keys[name] == read_record(self.folder / name / STAGE_FILE).get("key")
        ]

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Those of them that can still be read."""
        stages = {}
        for name in self.stage_names:
            with suppress(DecError):
                stages[name] = Stage.read(self.folder / name)
        return stages

    @cached_property
    def delivered(self) -> str:
        """The row whose model is the run's own."""
        keys, final = self.record.get("stages", {}), self.record.get("final")
        if named := [name for name in self.rows if final and keys.get(name) == final]:
            return named[-1]
        return "dec" if "dec" in self.rows else next(reversed(self.rows), "")  # as in release 0.2

    @cached_property
    def before(self) -> str:
        """The stage that the run set out from, or else a whole model that never saw the target."""
        if self._copied:
            return self._copied
        if self.delivered not in self.stages or not self.saw_target(self.delivered):
            return ""
        for name in [*self.rows, *self._ancestors(self.delivered)]:
            stage = self.stages.get(name)
            is_whole = (
                stage and not stage.cfg.MODEL.CATEGORY and (stage.folder / MODEL_FILE).exists()
            )
            if is_whole and not self.saw_target(name):
                return name
        return ""

    @property
    def change(self) -> str:
        """What lies between `before` and the delivered model."""
        return "correction" if self._copied else "adaptation"

    @property
    def _copied(self) -> str:
        """The row that is an earlier run's model, if any."""
        rows = (name for name in self.rows if name in self.stages and name != self.delivered)
        return next((name for name in rows if self.stages[name].cfg.STAGE.KIND == "copy"), "")

    def saw_target(self, name: str) -> bool:
        sources = [*self._read(name, "START_FROM"), *self._read(name, "MODELS")]
        return self.stages[name].kind.reads_target or any(map(self.saw_target, sources))

    def describe(self, name: str) -> str:
        """What a row is, in words; empty if its folder is gone."""
        if name not in self.stages:
            return ""
        cfg = self.stages[name].cfg
        if cfg.STAGE.KIND == "assemble":
            fusers = (self.stages[x].cfg.STAGE.KIND for x in self._read(name, "FUSER"))
            parts = "".join(f", {self._training(x)}" for x in self._read(name, "MODELS")[:1])
            fuser = _FUSERS.get(next(fusers, ""), "An earlier run's fuser")
            count = len(cfg.STAGE.MODELS)
            return f"A network for each of {count} categories{parts}. {fuser} joins their masks."
        if cfg.STAGE.KIND == "copy":
            return f"The model that the run set out from, {cfg.STAGE.MODELS[0]}."
        if cfg.STAGE.KIND != "train":
            return f"The result of a stage of the kind {cfg.STAGE.KIND}."
        is_shared = SharedDEC.__name__ == cfg.MODEL.META_ARCHITECTURE
        network = (
            "One network with a branch for each category"
            if is_shared
            else "One network for all classes"
        )
        start = "".join(f" It starts from {x}." for x in self._read(name, "START_FROM"))
        return f"{network}, {self._training(name)}.{start}"

    def _training(self, name: str) -> str:
        cfg, parts = self.stages[name].cfg, []
        if cfg.DATASETS.get("LABELLED"):
            parts.append("trained with labelled images of the target")
        if cfg.STAGE.LABELS:
            parts.append("trained on the labels that other models gave the target")
        elif cfg.ADAPTATION.METHODS:
            parts.append(f"adapted to the target with {listed(cfg.ADAPTATION.METHODS)}")
        elif reads_target(cfg):
            parts.append("trained on the sources in the target's colours")
        return listed(parts) or "trained on the sources alone"

    def _ancestors(self, name: str) -> list[str]:
        """The stages whose weights it goes on from, the nearest first."""
        return [
            x for start in self._read(name, "START_FROM") for x in [start, *self._ancestors(start)]
        ]

    def _read(self, name: str, key: str) -> list[str]:
        """The stages that one reads under a key of STAGE. In a store, a folder has a key's name."""
        value = settings_of(self.stages[name].cfg, "STAGE").get(f"STAGE.{key}") or []
        earlier = list(self.stages)[: list(self.stages).index(name)]
        names = {x: own for own in earlier for x in (own, self.stages[own].key)}
        folders = (Path(path).name for path in ([value] if isinstance(value, str) else value))
        return [names[folder] for folder in folders if folder in names]


def _checked_results(path: Path) -> dict[str, Any]:
    results = read_record(path)
    try:
        for datasets in results["rows"].values():
            for scores in datasets.values():
                list(map(percent, [scores["mIoU"], *scores["IoU"].values()]))
        list(map(duration, results["seconds"].values()))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise DecError(f"{path} is damaged. `dec run` writes it again.") from None
    return results
