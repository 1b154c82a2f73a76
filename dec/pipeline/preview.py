"""`--dry-run`: the stages of one or more runs and the disk they need, with every early check."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from detectron2.config import CfgNode
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from dec.config import settings_of
from dec.data import get_datasets
from dec.errors import DecError
from dec.evaluation.scoring import checked_validation
from dec.modeling.weights import fetch_weights
from dec.pipeline import folders
from dec.pipeline.keys import input_paths
from dec.pipeline.plan import Plan
from dec.pipeline.pools import PoolCache
from dec.pipeline.stage import Stage, check_stages
from dec.utils.hashing import digest


class _PatientData(PoolCache):
    """Notes what is wrong and carries on, so that stages can be listed before the data is there."""

    def __init__(self) -> None:
        super().__init__()
        self.problems: dict[str, None] = {}

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except DecError as error:
            self.problems[str(error)] = None

    def fingerprint(self, cfg: CfgNode, role: str) -> str:
        with self.noting_problems():
            return super().fingerprint(cfg, role)
        return digest(cfg.DATASETS.TRAIN if role == "source" else cfg.DATASETS.TARGET)

    def images(self, stage: Stage) -> int:
        """How many the stage goes through: the source's, or else the target's."""
        kind, datasets = stage.kind, stage.cfg.DATASETS
        if not (kind.reads_sources or kind.reads_target):
            return 0
        with self.noting_problems():
            return len((self.sources if kind.reads_sources else self.target)(stage.cfg))
        with self.noting_problems():
            names = datasets.TRAIN if kind.reads_sources else datasets.TARGET
            return sum(d.expected or 0 for name in names for d in get_datasets(name))
        return 0


def preview(recipes: Sequence[CfgNode], store: Path | None, baselines: bool = False) -> None:
    """List each distinct stage once, and fetch the weights. Then fail if a run could not start."""
    data = _PatientData()
    plans = [Plan(cfg, data, store, baselines) for cfg in recipes]
    stages = _show(plans, data)
    for cfg in {digest(settings_of(cfg, "DATASETS.TEST", "TEST")): cfg for cfg in recipes}.values():
        with data.noting_problems():
            checked_validation(cfg)
    for weights in dict.fromkeys(stage.cfg.MODEL.BACKBONE.WEIGHTS for stage in stages):
        with data.noting_problems():
            if weights:
                fetch_weights(weights)
            check_stages(stage for stage in stages if weights == stage.cfg.MODEL.BACKBONE.WEIGHTS)
    if data.problems:
        raise DecError("\nerror: ".join(data.problems))


def _show(plans: Sequence[Plan], data: _PatientData) -> list[Stage]:
    """Print the table, and return the stages that are still to run."""
    table = Table("stage", "steps", "disk", "key", "state", box=box.SIMPLE_HEAD)
    kept: dict[str, int] = {}  # bytes, by folder
    unfinished, needed, peak = [], 0, 0
    for plan in plans:
        conflicts = plan.conflicts()
        for name, stage in plan.stages.items():
            if str(stage.folder) in kept:
                continue
            size, while_running = stage.kind.disk(data.images(stage))
            if stage.cfg.STAGE.KIND == "assemble":
                size = sum(kept.get(path, 0) for path in input_paths(stage.cfg))
            kept[str(stage.folder)] = size
            state = "changed" if name in conflicts else _state(stage)
            if state != "finished":
                unfinished.append(stage)
                needed, peak = needed + size, max(peak, while_running)
            steps = f"{stage.cfg.SOLVER.MAX_ITER:,}" if stage.cfg.STAGE.KIND == "train" else ""
            table.add_row(name, steps, decimal(size), stage.key, state)
        needed += kept[str(plan.stages[plan.recipe.final].folder)]  # the run's own model file
    console = Console(markup=False, highlight=False)
    console.print(table)
    runs = f" for {len(plans)} runs" if len(plans) > 1 else ""
    console.print(
        f"{len(unfinished)} of {len(kept)} stages to run{runs}. They will keep about "
        f"{decimal(needed)}, and need {decimal(peak)} more for checkpoints meanwhile.",
        soft_wrap=True,
    )
    return unfinished


def _state(stage: Stage) -> str:
    if stage.is_finished():
        return "finished"
    return "started" if stage.record and folders.holds_work(stage.folder) else "to do"
