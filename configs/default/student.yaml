# `dec distill` without a recipe: the default network, on a fraction of the teacher's pixels.
_BASE_: adapted.yaml
INPUT:
  TEST: {EDGE_RADIUS: 2}
SOLVER: {MAX_ITER: 2500, BASE_LR: 0.0006, START_SHARE: 0.0}
ADAPTATION: {METHODS: [DACS]}
