"""The package's own entry points for Python. Importing this registers all parts and datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dec.config import Settings, add_dec_config, load_config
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
    config_file: str | Path,
    *,
    source: Datasets = (),
    target: Datasets = (),
    val: Datasets = (),
    output: str | Path | None = None,
    settings: Settings | Sequence[str] = (),
    **options: Any,
) -> Run:
    """Do what `dec run` does. The arguments are its flags; `run_recipe` takes the `options`.

    `settings` is a mapping by dotted key, such as `{"SOLVER.MAX_ITER": 500}`.
    """
    cfg = load_config(config_file, settings)
    for key, names in {"TRAIN": source, "TARGET": target, "TEST": val}.items():
        if names:
            listed = [names] if isinstance(names, str | Path) else names
            cfg.DATASETS[key] = [str(x.absolute()) if isinstance(x, Path) else x for x in listed]
    cfg.OUTPUT_DIR = str(output or cfg.OUTPUT_DIR)
    results, devices = run_recipe(cfg, **options), options.get("devices") or [cfg.MODEL.DEVICE]
    announce(cfg, results)
    if results:
        refresh_report(cfg, devices)
    return Run(Path(cfg.OUTPUT_DIR).expanduser(), results, devices[0])
