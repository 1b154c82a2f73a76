# `dec run` without a recipe: the source-only training, then ClassMix and token masking.
_BASE_: source_only.yaml
MODEL:
  TIMM: {MASK_TOKEN: true}
INPUT:
  TARGET: {MEGAPIXELS: 0.5, SCALES: [0.8, 1.15]}
SOLVER:
  MAX_ITER: 1200
  BASE_LR: 0.0004
  BACKBONE_MULTIPLIER: 0.05
  EMA: {DECAY: 0.99}
  START_SHARE: 0.5  # self-training gains on large classes, and erodes thin ones
ADAPTATION:
  METHODS: [DACS, MIC]
  CONFIDENCE: 0.8
  JITTER_STRENGTH: 0.1
  JITTER_PROBABILITY: 0.5
  BLUR_PROBABILITY: 0.0
  DACS: {REPLACE_SOURCE: true}
  MIC: {PATCH: 14}
DEC:
  WARM_START: true
  SOURCE_MODELS:
    SOLVER:
      MAX_ITER: 3000
      BASE_LR: 0.001
      BACKBONE_MULTIPLIER: 0.005
      WEIGHT_DECAY: 0.01
      WARMUP_ITERS: 50
      POLY_LR_POWER: 1.0
      CLASS_WEIGHT_POWER: 0.35
