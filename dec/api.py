"""The package's own entry points for Python. Importing this registers all parts and datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from dec.config import Settings, add_dec_config, load_config, settings_of
from dec.config.nodes import changed
from dec.config.plugins import load_plugin
from dec.inference import Predictor
from dec.pipeline.correcting import announce_gain, correction_config, reuse_scores
from dec.pipeline.labelled import Handover, with_labelled
from dec.pipeline.run import announce, run_recipe
from dec.pipeline.seeds import check_seeds, run_further_seeds
from dec.report import refresh_report

__all__ = ["Run", "add_dec_config", "correct", "load_config", "load_plugin", "run"]
Datasets = str | Path | Sequence[str | Path]


@dataclass
class Run:
    """A finished run."""

    folder: Path
    results: dict[str, Any]  # as in its results.json
    device: str = "auto"

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor.load(self.folder, self.device)


def run(
    config_file: str | Path | CfgNode | None = None,
    *,
    source: Datasets = (),
    target: Datasets = (),
    val: Datasets = (),
    labelled: Datasets = (),
    output: str | Path | None = None,
    settings: Settings | Sequence[str] = (),
    minutes: float | None = None,
    baselines: bool = False,
    seeds: int = 1,
    dry_run: bool = False,
    stage: str | None = None,
    store: str | Path | None = None,
    overwrite: bool = False,
    devices: str | Sequence[str] = (),
) -> Run:
    """Do what `dec run` does. The arguments are its flags, and the recipe may be a loaded config.

    `settings` is a mapping by dotted key, such as `{"SOLVER.MAX_ITER": 500}`.
    """
    if isinstance(config_file, CfgNode):
        cfg = changed(config_file, settings_of(load_config(None, settings)))
    else:
        cfg = load_config(config_file, settings)
    cfg = _with_data(cfg, {"TRAIN": source, "TARGET": target, "TEST": val}, output)
    devices = devices.split(",") if isinstance(devices, str) else devices
    check_seeds(cfg, seeds, stage)
    with with_labelled(cfg, _names(labelled), overwrite, dry_run) as cfg:
        results = run_recipe(
            cfg,
            has_recipe=bool(config_file),
            minutes=minutes,
            baselines=baselines,
            dry_run=dry_run,
            only=stage,
            store=Path(store) if store else None,
            overwrite=overwrite,
            devices=devices,
        )
    announce(cfg, results)
    if results and seeds > 1:
        run_further_seeds(cfg, results, seeds, Path(store) if store else None, overwrite, devices)
    return _finished(cfg, results, devices)


def correct(
    run: str | Path,
    corrections: Datasets,
    *,
    output: str | Path,
    images: Datasets = (),
    keep_unchanged: bool = False,
    val: Datasets = (),
    settings: Settings | Sequence[str] = (),
    minutes: float | None = None,
    overwrite: bool = False,
    devices: str | Sequence[str] = (),
) -> Run:
    """Do what `dec correct` does. The arguments are its flags."""
    devices = devices.split(",") if isinstance(devices, str) else devices
    changes = _with_data(load_config(None, settings), {"TEST": val}, output)
    changes = changed(changes, {"MODEL.DEVICE": devices[0]}) if devices else changes
    given = Handover(_names(corrections), _names(images), keep_unchanged)
    cfg = correction_config(Path(run), given, changes, overwrite)
    reuse_scores(cfg)
    results = run_recipe(cfg, minutes=minutes, overwrite=overwrite, devices=devices)
    announce(cfg, results)
    announce_gain(cfg, results)
    return _finished(cfg, results, devices)


def _with_data(cfg: CfgNode, roles: dict[str, Datasets], output: str | Path | None) -> CfgNode:
    for key, names in roles.items():
        if names:
            cfg.DATASETS[key] = _names(names)
    cfg.OUTPUT_DIR = str(output or cfg.OUTPUT_DIR)
    return cfg


def _names(datasets: Datasets | None) -> list[str]:
    listed = [datasets] if isinstance(datasets, str | Path) else datasets or []
    return [str(x.absolute()) if isinstance(x, Path) else x for x in listed]


def _finished(cfg: CfgNode, results: dict[str, Any], devices: Sequence[str]) -> Run:
    if results:
        refresh_report(cfg, devices)
    return Run(
        Path(cfg.OUTPUT_DIR).expanduser(), results, devices[0] if devices else cfg.MODEL.DEVICE
    )
