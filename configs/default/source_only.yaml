# `dec run` without a recipe and without a target: DINOv2-S with its last three blocks trained.
# The run chooses the sizes and the steps from the data, the device and --minutes.
_BASE_: ../parts/networks/dinov2_s.yaml
MODEL:
  BACKBONE: {FREEZE_AT: 9}
  SEM_SEG_HEAD: {IN_FEATURES: [res4, res5], CONVS_DIM: 48}
INPUT:
  CROP: {SIZE: [168, 224]}
  SOURCE: {MEGAPIXELS: 0.5, SCALES: [0.7, 1.5], JITTER: [0.125, 0.4, 0.4, 0.05]}
  TEST: {MEGAPIXELS: 0.5, TILE: 420, EDGE_RADIUS: 4}
  SAMPLING: {BALANCED: 1.0}
SOLVER:
  MAX_ITER: 3000
  BASE_LR: 0.001
  BACKBONE_MULTIPLIER: 0.005
  WEIGHT_DECAY: 0.01
  WARMUP_ITERS: 50
  POLY_LR_POWER: 1.0
  CLASS_WEIGHT_POWER: 0.35
TEST: {AMP: true}
DEC: {SCALE_ENCODER_RATE: true}
