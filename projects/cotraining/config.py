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
key("POOL", 500, "The target images that a cycle labels.", number(1))
key("KEEP", 100, "Of those, how many join the labelled set.", number(1))
key = declare("COTRAINING", read=TRAINS & _COTRAINS)
key("SOURCE_SHARE", 0.25, "Of a batch; the rest is pseudo-labelled target.", number(0, 0.99))
key("COLLAGE", True, "Paste source classes on the target. The final stage never does.")

key = declare("COTRAINING", read=NEVER, recipe=_COTRAINS)
key("SELF.CYCLES", 10, "Its first and last cycle give the two models.", number(2, 100))
key("CO.CYCLES", 5, "In each, the two models label for each other.", number(1, 100))
for phase, portions, most in [("SELF", (0.5, 0.7), 0.9), ("CO", (0.5, 0.5), 0.95)]:
    key(f"{phase}.STEPS", 8000, "Of each cycle.", number(1))
    key(f"{phase}.PORTIONS", portions, "The share of a class to label: at first, at most.", _RANGE)
    key(f"{phase}.THRESHOLDS", (0.5, most), "The range of a class's threshold.", _RANGE)
key("FINAL_STEPS", 60_000, "Of the last training.", number(1))

key = declare("LABELLING", read=_LABELS)  # the recipe gives these to each labelling stage
key("CYCLE", 1, "Counted from 1.")
key("PORTION", 0.5, "The share of a class to label.")
key("THRESHOLDS", (0.5, 0.9), "The range of a class's threshold.")
