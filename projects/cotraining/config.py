"""Co-training's settings. The top-level SOLVER trains the baseline."""

from dec.config import declare, uses
from dec.config.conditions import METHODS, NEVER, TRAINS
from dec.config.limits import SHARE, list_of, number

_COTRAINS = uses(METHODS, "CoTraining")
_LABELS = uses("STAGE.KIND", "selflabels", "colabels", "finallabels")
_RANGE = (
    "two values from 0 to 1, the lower first",
    lambda x: list_of(SHARE, 2)[1](x) and x[0] <= x[1],
)

key = declare("COTRAINING", read=_LABELS)
key("POOL", 500, "How many target images a cycle labels.", number(1))
key("KEEP", 100, "How many of the POOL images join the labelled set.", number(1))
key = declare("COTRAINING", read=TRAINS & _COTRAINS)
key(
    "SOURCE_SHARE",
    0.25,
    "The source's share of a batch. The rest is pseudo-labelled target images.",
    number(0, 0.99),
)
key("COLLAGE", True, "Paste source classes onto target crops, except in the final stage.")

key = declare("COTRAINING", read=NEVER, recipe=_COTRAINS)
key(
    "SELF.CYCLES",
    10,
    "The cycles of self-training. The first and the last give the two models to co-train.",
    number(2, 100),
)
key(
    "CO.CYCLES",
    5,
    "The cycles of co-training. In each, the two models label images for each other.",
    number(1, 100),
)
for phase, portions, most in [("SELF", (0.5, 0.7), 0.9), ("CO", (0.5, 0.5), 0.95)]:
    key(f"{phase}.STEPS", 8000, "The training steps of each cycle.", number(1))
    key(
        f"{phase}.PORTIONS",
        portions,
        "The share of each class's pixels to label: in the first cycle, and at most.",
        _RANGE,
    )
    key(
        f"{phase}.THRESHOLDS",
        (0.5, most),
        "The lowest and the highest confidence threshold for a class.",
        _RANGE,
    )
key("FINAL_STEPS", 60_000, "The steps of the final training.", number(1))

key = declare("LABELLING", read=_LABELS)  # the recipe gives these to each labelling stage
key("CYCLE", 1, "The number of this cycle, counted from 1.")
key("PORTION", 0.5, "The share of each class's pixels to label.")
key("THRESHOLDS", (0.5, 0.9), "The lowest and the highest confidence threshold for a class.")
