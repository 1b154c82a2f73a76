# The paper's division, source category models and ensemble model (its section IV-B).
DEC:
  DIVISION: B+V+H+T
  SOURCE_MODELS:
    MODEL:
      BACKBONE: {NAME: build_resnet_deeplab_backbone, WEIGHTS: "detectron2://DeepLab/R-103.pkl"}
      RESNETS: {DEPTH: 101, STEM_OUT_CHANNELS: 128, RES5_DILATION: 2}
      SEM_SEG_HEAD: {LOSS_TYPE: hard_pixel_mining}
    INPUT:
      CROP: {SIZE: [512, 1024]}
      SOURCE: {BOX: [2048, 1024], SCALES: [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]}
      TEST: {BOX: [2048, 1024]}
    SOLVER: {OPTIMIZER: SGD, BASE_LR: 0.002, WARMUP_ITERS: 1000, IMS_PER_BATCH: 8, MAX_ITER: 90000}
  ENSEMBLE:
    MODEL:
      BACKBONE: {NAME: build_resnet_backbone}
      RESNETS: {DEPTH: 18}
    INPUT:
      CROP: {SIZE: [1024, 2048]}
      SOURCE: {BOX: [2048, 1024]}
      TEST: {BOX: [2048, 1024]}
    SOLVER:
      BASE_LR: 0.0005
      WARMUP_ITERS: 8000
      IMS_PER_BATCH: 8
      MAX_ITER: 90000
      EMA: {DECAY: 0.9999, KEEP_TEACHER: true}
