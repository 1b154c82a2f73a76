"""How long a run will take, from a few timed steps, and the steps that fit in a budget."""

import math
import time
from dataclasses import dataclass

from detectron2.config import CfgNode

from dec.config.nodes import changed
from dec.evaluation.scoring import validation_sets
from dec.pipeline.plan import Plan
from dec.pipeline.stage import kind_of_work
from dec.pipeline.stages.base import Pace
from dec.utils.console import duration, say, track

REPORT_IMAGES = 32  # passes of a model that a report makes in all, if it has no scored images
_MOST_PIXELS_ON_A_CPU = 500_000  # of a step that a dry run times
_LEAST_SHARE = 0.2  # of a budget, that goes on training even if the rest overruns it


@dataclass(frozen=True)
class Estimate:
    """In seconds."""

    training: float  # it grows with the steps
    other: float  # scoring, stored masks and the report
    frame: float  # to predict one image with the run's model

    def __str__(self) -> str:
        return (
            f"about {duration(self.training)} of training and {duration(self.other)} of scoring "
            f"and other work. The model will predict an image in {self.frame:.2g} s."
        )


def is_quick_to_time(plan: Plan) -> bool:
    """A step of the paper's recipes would take a CPU minutes, and more memory than it may have."""
    configs = (stage.cfg for stage in plan.stages.values() if stage.cfg.STAGE.KIND == "train")
    pixels = [x.SOLVER.IMS_PER_BATCH * math.prod(x.INPUT.CROP.SIZE) for x in configs]
    return plan.cfg.MODEL.DEVICE != "cpu" or max(pixels, default=0) < _MOST_PIXELS_ON_A_CPU


def estimate(plan: Plan, from_start: bool = False) -> Estimate:
    """For the stages that have not finished, or for all, one after the other."""
    scored = sum(len(found.records) for found in validation_sets(plan.cfg))
    measured: dict[str, Pace] = {}
    frames: dict[str, float] = {}  # by stage
    training = other = 0.0
    for name, stage in track(plan.stages.items(), "timing a few steps", len(plan.stages)):
        if (work := kind_of_work(stage)) not in measured:
            measured[work] = stage.kind.pace()
        pace, reads = measured[work], plan.recipe.specs[name].reads
        parts = [*reads.get("STAGE.MODELS", []), *filter(None, [reads.get("STAGE.FUSER")])]
        frames[name] = pace.frame + sum(frames[str(part)] for part in parts)
        if from_start or not stage.is_finished():
            images = scored * bool(stage.cfg.DATASETS.TEST) + stage.kind.predicted_images()
            training += pace.step * stage.cfg.SOLVER.MAX_ITER
            other += pace.start + images * frames[name]
    frame = frames[plan.recipe.final]
    return Estimate(training, other + (0 if scored else REPORT_IMAGES * frame), frame)


def fitted_to_budget(plan: Plan, minutes: float, started: float) -> CfgNode:
    """The config with its steps scaled, to end `minutes` after the monotonic time `started`."""
    found = estimate(plan, from_start=True)
    left = 60 * minutes - (time.monotonic() - started) - found.other
    training = max(left, _LEAST_SHARE * 60 * minutes)
    scale = plan.cfg.DEC.STEP_SCALE * training / found.training if found.training else 1
    say(f"Time: of {minutes:g} minutes, {Estimate(training, found.other, found.frame)}")
    if training > left:
        say(f"That is {duration(training - left)} too long. Give more --minutes, or less to score.")
    return changed(plan.cfg, {"DEC.STEP_SCALE": float(f"{scale:.3g}")})
