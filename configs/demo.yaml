# `dec demo`: DEC on generated scenes, with networks small enough to train from scratch on a CPU.
CLASSES:
  NAMES: [road, sidewalk, building, vegetation, sky, car, truck, person, bicycle,
          pole, traffic light, traffic sign]
MODEL: &network
  BACKBONE: {NAME: build_resnet_backbone}
  RESNETS: {DEPTH: 18, OUT_FEATURES: [res2, res3]}  # the first two stages alone
  SEM_SEG_HEAD:
    IN_FEATURES: [res2, res3]
    PROJECT_CHANNELS: [32]
    CONVS_DIM: 32
    ASPP_CHANNELS: 32
    ASPP_DILATIONS: [1, 2, 4]
    CLASSIFIER_STD: 0.2
INPUT: &input
  CROP: {SIZE: [64, 96]}
  SAMPLING: {BALANCED: 0.8}
SOLVER: &solver
  MAX_ITER: 180
  IMS_PER_BATCH: 4
  BASE_LR: 0.002
  WARMUP_ITERS: 10
  CLASS_WEIGHT_POWER: 0.3
  CHECKPOINT_PERIOD: 100
  EMA: {DECAY: 0.95}
ADAPTATION:
  METHODS: [DACS]
  CONFIDENCE: 0.9
DEC:
  CATEGORIES:
    background: [road, sidewalk, building, vegetation, sky]
    vehicle: [car, truck]
    human: [person, bicycle]
    traffic: [traffic light, traffic sign, pole]
  WARM_START: true
  PRETRAINING:
    SOLVER: {<<: *solver, MAX_ITER: 400, BASE_LR: 0.005}
  SOURCE_MODELS:
    SOLVER: {<<: *solver, MAX_ITER: 50}
  ENSEMBLE:
    MODEL: {<<: *network, MASK_ENCODING: one-hot, FULL_SIZE_PATH: true}
    INPUT: *input
    SOLVER: {<<: *solver, MAX_ITER: 250, BASE_LR: 0.005, EMA: {DECAY: 0.9, KEEP_TEACHER: true}}
