"""Co-training's settings. The top-level SOLVER trains the baseline."""

from detectron2.config import CfgNode as CN

from dec.config_limits import SHARE, list_of, number


def add_config(cfg: CN) -> None:
    cfg.COTRAINING = CN()
    cfg.COTRAINING.POOL = 500  # target images that a cycle labels
    cfg.COTRAINING.KEEP = 100  # of those, how many join the labelled set
    cfg.COTRAINING.SOURCE_SHARE = 0.25  # of a batch; the rest is pseudo-labelled target
    cfg.COTRAINING.COLLAGE = True  # paste source classes on the target; the final stage never does

    for name, cycles, portions, most in [
        ("SELF", 10, (0.5, 0.7), 0.9),
        ("CO", 5, (0.5, 0.5), 0.95),
    ]:
        cfg.COTRAINING[name] = phase = CN()
        phase.CYCLES = cycles
        phase.STEPS = 8000  # of each cycle
        # The share of a class's pixels that is labelled: in the first cycle, and at most.
        phase.PORTIONS = portions
        phase.THRESHOLDS = (0.5, most)  # the range that a class's threshold is kept in
    cfg.COTRAINING.FINAL_STEPS = 60_000

    # What the recipe gives each labelling stage.
    cfg.LABELLING = CN()
    cfg.LABELLING.CYCLE = 1
    cfg.LABELLING.PORTION = 0.5
    cfg.LABELLING.THRESHOLDS = (0.5, 0.9)


def _is_range(values: list[float]) -> bool:
    return list_of(SHARE, 2)[1](values) and values[0] <= values[1]


_RANGE = ("two values from 0 to 1, the lower first", _is_range)
LIMITS = {
    "COTRAINING.POOL": number(1),
    "COTRAINING.KEEP": number(1),
    "COTRAINING.SOURCE_SHARE": number(0, 0.99),
    "COTRAINING.SELF.CYCLES": number(2, 100),  # the first and the last give two models
    "COTRAINING.CO.CYCLES": number(1, 100),
    "COTRAINING.FINAL_STEPS": number(1),
    **{f"COTRAINING.{phase}.STEPS": number(1) for phase in ("SELF", "CO")},
    **{
        f"COTRAINING.{p}.{key}": _RANGE
        for p in ("SELF", "CO")
        for key in ("PORTIONS", "THRESHOLDS")
    },
}
