"""A stage: a config, the folder it fills, and the key under which its result may be reused."""

import platform
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import detectron2
from detectron2.config import CfgNode
from detectron2.utils import comm

from dec import __version__
from dec.config import Settings, config_from, dump_settings, load_config, settings_of
from dec.config.declaration import setting_of
from dec.config.nodes import prediction_settings
from dec.config.relocation import place_of
from dec.data.pool import source_pool, target_pool
from dec.data.survey import Survey
from dec.device import choose_device
from dec.distributed import gather
from dec.errors import DecError
from dec.evaluation.evaluator import Scores
from dec.evaluation.protocols import Protocol, get_protocol
from dec.evaluation.scored_images import ScoredImages, scored_file
from dec.evaluation.scoring import score_model
from dec.modeling import Model, load_model
from dec.modeling.model_file import MODEL_FILE, model_path, same_settings
from dec.pipeline import folders
from dec.pipeline.folders import CONFIG_FILE, SCORES_FILE, STAGE_FILE, read_record, write_record
from dec.pipeline.keys import Identity, differences, identity
from dec.pipeline.pools import PoolCache
from dec.pipeline.stage_settings import as_before, stage_settings
from dec.pipeline.stages import StageKind, stage_kind
from dec.utils.files import atomic, write_text
from dec.utils.hashing import digest, file_digest


@dataclass
class Stage:
    name: str
    cfg: CfgNode
    identity: Identity
    key: str  # the digest of its identity when it was begun

    @classmethod
    def at(
        cls, folder: Path, stated: Settings, data: PoolCache, key_of: Callable[[str], str]
    ) -> "Stage":
        """The stage of these settings in a folder. Equal work there lends it its key."""

        def build(settings: Settings) -> "Stage":
            cfg = config_from(stage_settings(settings | {"OUTPUT_DIR": str(folder)}))
            found = identity(cfg, data, key_of)
            return cls(folder.name, cfg, found, digest(found))

        if record := read_record(folder / STAGE_FILE):
            stage = build(as_before(stated, record["identity"]))
            if not differences(record["identity"], stage.identity):
                return replace(stage, key=record["key"])
        return build(stated)

    @classmethod
    def read(cls, folder: Path) -> "Stage":
        """The stage that a folder holds."""
        if not (record := read_record(folder / STAGE_FILE)):
            raise DecError(f"{folder} is not a stage's folder: it has no {STAGE_FILE}.")
        cfg = load_config(folder / CONFIG_FILE)
        cfg.OUTPUT_DIR = str(folder)
        return cls(folder.name, cfg, record["identity"], record["key"])

    @property
    def folder(self) -> Path:
        return Path(self.cfg.OUTPUT_DIR)

    @property
    def kind(self) -> StageKind:
        return stage_kind(self.cfg)

    @property
    def record(self) -> dict[str, Any]:
        """The stage's record; empty unless the folder holds this very stage."""
        record = read_record(self.folder / STAGE_FILE)
        return record if record.get("key") == self.key else {}

    def is_finished(self) -> bool:
        return bool(self.record.get("finished")) and self.kind.is_whole()

    def conflict(self, folder: Path | None = None) -> str:
        """How the work already in a folder, by default its own, differs from this stage."""
        folder = folder or self.folder
        folders.refuse_foreign_stage(folder)
        record = read_record(folder / STAGE_FILE)
        if record and record["key"] != self.key and folders.holds_work(folder):
            return differences(record["identity"], self.identity) or "its key"
        return ""

    def run(self, overwrite: bool = False, wait: bool = False) -> None:
        """Do what is left to do. With several processes, the main one keeps the records.

        If another run is at this stage, that is an error, unless this one is to `wait` for it.
        """
        with ExitStack() as stack:
            is_replacing = False
            if comm.is_main_process():
                stack.enter_context(folders.owning(self.folder, wait))
                is_replacing = self._claim_folder(overwrite)
            if gather(is_replacing)[0]:  # the old work stays until the new is whole
                self.replacement.run(overwrite=True)
                if comm.is_main_process():
                    self._claim_folder(overwrite)
            elif not gather(self.is_finished())[0]:
                self._work()
        comm.synchronize()

    def adopt(self, model_file: Path, seconds: float) -> None:
        """Finish with a copy of the model that this very stage once made."""
        with folders.owning(self.folder):
            self._claim_folder(overwrite=False)
            with atomic(self.folder / MODEL_FILE) as temporary:
                shutil.copyfile(model_file, temporary)
            self._record_finished(seconds)

    def load_model(self) -> Model:
        """Its model, with the colours and the way of predicting that are in no key."""
        changes = prediction_settings(self.cfg) | settings_of(self.cfg, "CLASSES.COLORS")
        return load_model(self.folder, changes)

    def scores(self, validation: list[Survey]) -> dict[str, Scores]:
        """The scores of the stage's model by dataset, each computed once."""
        protocol, path = get_protocol(self.cfg.TEST.PROTOCOL), self.folder / SCORES_FILE
        known = gather(read_record(path).get("scores", {}))[0]
        keys = [self._scores_key(found, protocol) for found in validation]
        if missing := {key: v for key, v in zip(keys, validation, strict=True) if key not in known}:
            model = self.load_model().to(choose_device(self.cfg.MODEL.DEVICE))
            is_whole = not self.cfg.MODEL.CATEGORY  # the report shows no other
            for key, found in missing.items():
                known[key], images = score_model(
                    model, found, protocol, mixed=self.cfg.TEST.AMP, keep_masks=is_whole
                )
                if comm.is_main_process():
                    if is_whole:
                        images.save(scored_file(self.folder, key))
                    write_record(path, {"scores": known})
        return {v.dataset.name: known[key] for key, v in zip(keys, validation, strict=True)}

    def kept_scores(
        self, validation: Survey, protocol: Protocol
    ) -> tuple[Scores | None, ScoredImages | None]:
        """What `scores` has kept of a dataset. Release 0.2 kept no images."""
        if not (self.folder / MODEL_FILE).exists():
            return None, None
        key = self._scores_key(validation, protocol)
        scores = read_record(self.folder / SCORES_FILE).get("scores", {}).get(key)
        return scores, ScoredImages.load(scored_file(self.folder, key)) if scores else None

    def _scores_key(self, validation: Survey, protocol: Protocol) -> str:
        changes = prediction_settings(self.cfg)
        how = [protocol.name] if same_settings(self.folder, changes) else [protocol.name, changes]
        how += ["bfloat16"] * self.cfg.TEST.AMP
        return digest([self.key, validation.fingerprint, validation.dataset.subset, *how])

    def _refuse_changed_data(self) -> None:
        for role, read in [("source", source_pool), ("target", target_pool)]:
            keyed = self.identity.get(f"the {role} data")
            if keyed and keyed != read(self.cfg).fingerprint:
                raise DecError(
                    f"The {role} data has changed since the run began, so {self.name} would not "
                    "fit the stages before it. Restore the data, or start again with --overwrite."
                )

    def _work(self) -> None:
        self._refuse_changed_data()
        started, kind = time.monotonic(), self.kind
        try:
            with folders.logging_to(self.folder / folders.LOG_FILE):
                if kind.is_distributed or comm.is_main_process():
                    kind.run(self.name)
        except OSError as error:
            error.filename = error.filename or str(self.folder)  # a failed write names none
            raise
        comm.synchronize()
        if comm.is_main_process():
            self._record_finished(round(kind.earlier_seconds + time.monotonic() - started, 1))
            kind.clean_up()

    def _record_finished(self, seconds: float) -> None:
        finished = {"finished": True, "seconds": seconds, "versions": _versions()}
        write_record(self.folder / STAGE_FILE, self.record | finished)

    @property
    def replacement(self) -> "Stage":
        """Itself, in the subfolder where it works while its folder holds other work."""
        cfg = self.cfg.clone()
        cfg.OUTPUT_DIR = str(self.folder / folders.REPLACEMENT_FOLDER)
        return replace(self, cfg=cfg)

    def _claim_folder(self, overwrite: bool) -> bool:
        """Make the folder this stage's, unless it holds other work. Returns whether it does."""
        if (changed := self.conflict()) and not overwrite:
            raise conflict_error({str(self.folder): changed})
        if self.replacement.record.get("finished"):
            folders.take_over(self.replacement.folder)
        elif changed:
            return True
        if not (record := self.record):
            folders.clear(self.folder)
            record = {"key": self.key, "finished": False, "seed": self.cfg.SEED}
            record["identity"] = self.identity
        write_record(self.folder / STAGE_FILE, record | {"place": place_of(self.folder)})
        write_text(self.folder / CONFIG_FILE, dump_settings(settings_of(self.cfg)))
        return False


def check_stages(stages: Iterable[Stage], trial_run: bool = False) -> None:
    """Check each kind of network and training among the stages once, fetching its weights."""
    for stage in {kind_of_work(stage): stage for stage in stages}.values():
        stage.kind.check()
        if trial_run:
            stage.kind.trial_run()


def kind_of_work(stage: Stage) -> str:
    """It is equal for stages whose steps differ in their labels and their rates alone."""
    settings = settings_of(stage.cfg, "MODEL", "INPUT", "ADAPTATION", "HOOKS", "STAGE.KIND")
    settings.pop("MODEL.CATEGORY", None)
    return digest([settings, stage.cfg.SOLVER.IMS_PER_BATCH])


def refuse_to_replace_inputs(cfg: CfgNode, written: Iterable[Path]) -> None:
    """Fail if the config starts from the model file in one of the folders to be `written`."""
    files = {(folder / MODEL_FILE).resolve() for folder in written}
    for key, value in settings_of(cfg).items():
        if value and setting_of(key).path == "model" and model_path(value).resolve() in files:
            raise DecError(
                f"{key} is {value}, which would be replaced. Choose another output folder."
            )


def conflict_error(changes: dict[str, str]) -> DecError:
    """The error for stages, by name, whose folders hold other work."""
    names_by_change: dict[str, list[str]] = {}
    for name, changed in changes.items():
        names_by_change.setdefault(changed, []).append(name)
    lines = "".join(f"\n  {', '.join(names)}: {what}" for what, names in names_by_change.items())
    return DecError(
        "The output folder holds other work. Choose another folder, or replace "
        f"that work with --overwrite. What changed:{lines}"
    )


def key_on_disk(path: str) -> str:
    """The key of an input that must exist by now: a finished stage, or a model file."""
    if not Path(path, STAGE_FILE).exists():
        return file_digest(model_path(path))
    record = read_record(Path(path, STAGE_FILE))
    if not record["finished"]:
        raise DecError(f"The stage in {path} has not finished. Run it first.")
    return record["key"]


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "timm", "numpy")}
    libraries["detectron2"] = detectron2.__version__  # a checkout on the path has no metadata
    return {"dec": __version__, "python": platform.python_version(), **libraries}
