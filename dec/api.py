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
from dec.pipeline.run import announce, run_recipe
from dec.report import refresh_report

__all__ = ["Run", "add_dec_config", "load_config", "load_plugin", "run"]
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
    output: str | Path | None = None,
    settings: Settings | Sequence[str] = (),
    minutes: float | None = None,
    baselines: bool = False,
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
    for key, names in {"TRAIN": source, "TARGET": target, "TEST": val}.items():
        if names:
            listed = [names] if isinstance(names, str | Path) else names
            cfg.DATASETS[key] = [str(x.absolute()) if isinstance(x, Path) else x for x in listed]
    cfg.OUTPUT_DIR = str(output or cfg.OUTPUT_DIR)
    devices = devices.split(",") if isinstance(devices, str) else devices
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
    if results:
        refresh_report(cfg, devices)
    return Run(
        Path(cfg.OUTPUT_DIR).expanduser(), results, devices[0] if devices else cfg.MODEL.DEVICE
    )
