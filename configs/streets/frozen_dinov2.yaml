# A small head on a frozen DINOv2-S, source only: two minutes of training on a CPU.
_BASE_: [../parts/networks/dinov2_s.yaml, ../parts/street_target_scales.yaml]
MODEL:
  BACKBONE: {FREEZE_AT: 12}
  SEM_SEG_HEAD: {IN_FEATURES: [res4, res5], CONVS_DIM: 48}
INPUT:
  CROP: {SIZE: [168, 224]}
  SOURCE: {SCALES: [0.9, 1.8]}
  TEST: {SCALE: 1.5, WINDOW: [378, 378], STRIDE: [294, 294]}
  SAMPLING: {BALANCED: 1.0}
SOLVER:
  MAX_ITER: 1200
  BASE_LR: 0.001
  WEIGHT_DECAY: 0.01
  WARMUP_ITERS: 50
  POLY_LR_POWER: 1.0
  CLASS_WEIGHT_POWER: 0.5
