# For street images of about 640 x 300: DINOv2-S with its last three blocks trained,
# by ClassMix and token masking.
_BASE_: frozen_dinov2.yaml
MODEL:
  BACKBONE: {FREEZE_AT: 9}
  TIMM: {MASK_TOKEN: true}
INPUT:
  # JITTER is for the source-only stages: the mixed pass has ADAPTATION's.
  SOURCE: {SCALES: [1.1, 2.4], JITTER: [0.125, 0.4, 0.4, 0.05]}
  TARGET: {SCALES: [1.6, 2.3]}
  TEST: {SCALE: 2.0}
SOLVER: &solver
  MAX_ITER: 2000
  BASE_LR: 0.0004
  BACKBONE_MULTIPLIER: 0.05
  WEIGHT_DECAY: 0.01
  WARMUP_ITERS: 50
  POLY_LR_POWER: 1.0
  CLASS_WEIGHT_POWER: 0.35
  EMA: {DECAY: 0.99}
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
    SOLVER: {<<: *solver, MAX_ITER: 2500, BASE_LR: 0.001, BACKBONE_MULTIPLIER: 0.005}
