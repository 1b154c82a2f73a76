"""What a run chooses for the user becomes a concrete setting before any stage has a key."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from dec.config import settings_of
from dec.config.nodes import changed
from dec.engine.methods import reads_target
from dec.errors import DecError
from dec.pipeline.budget import fitted_to_budget
from dec.pipeline.chosen_division import with_division
from dec.pipeline.default_recipe import default_recipe
from dec.pipeline.folders import RUN_FILE, read_record
from dec.pipeline.plan import Plan
from dec.pipeline.pools import PoolCache
from dec.pipeline.stage import check_stages
from dec.pipeline.stage_settings import with_classes
from dec.utils.console import say, warn

DEFAULT_MINUTES = 15
_CROP_SHARE = 0.07  # of an image, that a crop of the street recipes covers on their benchmark


def chosen_recipe(
    cfg: CfgNode, has_recipe: bool, minutes: float | None, data: PoolCache
) -> tuple[CfgNode, float | None]:
    """The recipe that fits the data, and the minutes that it should take, if any."""
    if minutes is not None and not 0 < minutes < 1e6:
        raise DecError(f"--minutes must be a number above 0, not {minutes:g}.")
    if has_recipe:
        if cfg.DATASETS.TARGET and not (reads_target(cfg) or cfg.DEC.TEACHER or cfg.DEC.CORRECTS):
            say("The recipe has no ADAPTATION.METHODS, so only its report will look at the target.")
        return with_division(with_classes(cfg), data), minutes
    has_steps = any(key.endswith(("MAX_ITER", "STEP_SCALE")) for key in settings_of(cfg))
    cfg = with_division(default_recipe(cfg, data), data)
    if minutes is None and not has_steps:
        say(f"Without --minutes, the run gets {DEFAULT_MINUTES}.")
        minutes = DEFAULT_MINUTES
    return cfg, minutes


def with_steps(
    plan_for: Callable[[CfgNode], Plan], cfg: CfgNode, minutes: float, started: float
) -> CfgNode:
    """With the steps that fit in the time. A run that has begun keeps those that it began with."""
    earlier = read_record(Path(cfg.OUTPUT_DIR, RUN_FILE).expanduser()).get("budget", {})
    if earlier.get("minutes") == minutes:
        same = changed(cfg, {"DEC.STEP_SCALE": earlier["scale"]})
        plan = plan_for(same)
        if not plan.conflicts() or any(x.replacement.record for x in plan.stages.values()):
            return same
    plan = plan_for(cfg)
    check_stages(plan.stages.values())
    return fitted_to_budget(plan, minutes, started)


def warn_of_unsuitable_sizes(cfg: CfgNode, data: PoolCache) -> None:
    """A recipe without a working size was fitted to images of some size, which its crops suit."""
    pools = {"SOURCE": data.sources, "TARGET": data.target}
    crop = np.prod(cfg.INPUT.CROP.SIZE)
    for role, pool in pools.items() if reads_target(cfg) else [("SOURCE", data.sources)]:
        section, sizes = cfg.INPUT[role], pool(cfg).sizes
        zoom, area = np.mean(section.SCALES) ** 2, np.median(sizes.prod(axis=1))
        if not (section.BOX or section.MEGAPIXELS) and crop < _CROP_SHARE / 4 * zoom * area:
            megapixels = f"{crop / _CROP_SHARE / np.mean(cfg.INPUT.SOURCE.SCALES) ** 2 / 1e6:.2g}"
            roles = ["SOURCE", *["TARGET"] * reads_target(cfg), "TEST"]
            warn(
                f"The recipe's crops would see {crop / zoom / area:.1%} of a {role.lower()} image, "
                "and its model would be slow and poor. Leave --config-file out, or add: "
                + " ".join(f"INPUT.{x}.MEGAPIXELS {megapixels}" for x in roles)
            )
            return
