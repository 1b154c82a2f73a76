# DHA with ResNet-18 on a CPU. Give each part of the compound target with --target.
_BASE_: base_r18.yaml
PROJECTS: [dha]
SOLVER: {IMS_PER_BATCH: 3}
ADAPTATION: {METHODS: [DHA]}
DHA:
  DISCOVER: {DOMAINS: [3]}
  GENERATOR:
    MODEL:
      GENERATOR: {WIDTH: 16, BLOCKS: 2, RESIDUAL: true}
    INPUT:  # small scales: a crop shows its domain only if it shows much of the scene
      CROP: {SIZE: [96, 160]}
      SOURCE: {SCALES: [0.4, 1.0]}
      TARGET: {SCALES: [0.55, 0.8]}
    SOLVER:
      OPTIMIZER: Adam
      BETAS: [0.5, 0.999]
      BASE_LR: 0.0005
      WEIGHT_DECAY: 0.0001
      WARMUP_ITERS: 0
      IMS_PER_BATCH: 3
      MAX_ITER: 2000
  HALLUCINATE: {DISCRIMINATOR_WIDTH: 16, DISCRIMINATOR_SCALES: 2}
  ADAPT: {DISCRIMINATOR_WIDTH: 16}
