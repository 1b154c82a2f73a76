# One undivided ResNet-18 DeepLabV3+, adapted by DACS, for images of about 640 x 300 and a CPU.
# docs/results.md says why it departs from the published settings.
MODEL:
  BACKBONE:
    NAME: build_resnet_backbone
    WEIGHTS: timm/resnet18.a1_in1k
    FREEZE_NORM: true
  RESNETS: {DEPTH: 18}
  SEM_SEG_HEAD:
    IN_FEATURES: [res3, res5]
    PROJECT_CHANNELS: [32]
    CONVS_DIM: 64
    ASPP_CHANNELS: 64
    ASPP_DILATIONS: [1, 2, 3]
    CLASSIFIER_STD: 0.1
INPUT:
  CROP: {SIZE: [160, 256]}
  SOURCE: {SCALES: [0.85, 1.7]}
  TARGET: {SCALES: [1.2, 1.8]}
  TEST: {SCALE: 1.5}
  SAMPLING: {BALANCED: 1.0}
SOLVER: &solver
  MAX_ITER: 1200
  BASE_LR: 0.0005
  BACKBONE_MULTIPLIER: 0.1
  WEIGHT_DECAY: 0.01
  WARMUP_ITERS: 50
  POLY_LR_POWER: 1.0
  CLASS_WEIGHT_POWER: 0.5
  EMA: {DECAY: 0.99}
ADAPTATION:
  METHODS: [DACS]
  JITTER_STRENGTH: 0.1
  JITTER_PROBABILITY: 0.5
  BLUR_PROBABILITY: 0.0
DEC:
  WARM_START: true
  PRETRAINING:
    SOLVER: {<<: *solver, MAX_ITER: 4000, BASE_LR: 0.001}
  SOURCE_MODELS:
    SOLVER: {<<: *solver, MAX_ITER: 300}
