# A step has a source and a target crop for each of three domains. The paper sums their losses and
# the trainer averages them, so the rate is three times AdaptSegNet's, and the decay a third.
_BASE_: adaptseg_vgg16.yaml
SOLVER: {IMS_PER_BATCH: 3, BASE_LR: 0.00075, WEIGHT_DECAY: 0.000167}
ADAPTATION: {METHODS: [DHA]}
DHA:
  GENERATOR:
    INPUT:
      CROP: {SIZE: [512, 512]}
      SOURCE: {BOX: [1280, 720]}
      TARGET: {BOX: [960, 540]}
    SOLVER:
      OPTIMIZER: Adam
      BETAS: [0.5, 0.999]
      BASE_LR: 0.0001
      WEIGHT_DECAY: 0.0001
      WARMUP_ITERS: 0
      POLY_LR_POWER: 0.0
      IMS_PER_BATCH: 1
      MAX_ITER: 100000
