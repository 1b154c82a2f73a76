# The article's own set-up: DeepLabV3+ on ResNet-101, from GTA5 alone.
_BASE_: [../parts/data/gta5_to_cityscapes.yaml, ../parts/networks/deeplabv3plus_r101.yaml]
PROJECTS: [cotraining]
MODEL:
  SEM_SEG_HEAD: {LOSS_TYPE: hard_pixel_mining}
INPUT:
  CROP: {SIZE: [512, 1024]}
  SOURCE: {BOX: [2048, 1024], SCALES: &scales [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0], LAB: true}
  TARGET: {SCALES: *scales}
  SAMPLING:
    RARE: {ENABLED: true, IMAGE_PIXELS: 3000, CROP_SHARE: 0.0}
SOLVER: {OPTIMIZER: SGD, BASE_LR: 0.002, WARMUP_ITERS: 1000, IMS_PER_BATCH: 4, MAX_ITER: 60000}
ADAPTATION: {METHODS: [CoTraining]}
COTRAINING: {SOURCE_SHARE: 0.5}
