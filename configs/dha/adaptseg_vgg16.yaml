# AdaptSegNet with least squares: DHA with one domain and no translation. DeepLabV2 on VGG-16.
_BASE_: ../parts/data/gta5_to_c_driving.yaml
PROJECTS: [dha]
MODEL:
  BACKBONE: {NAME: build_vgg16_backbone, WEIGHTS: timm/vgg16.tv_in1k}
  SEM_SEG_HEAD: {NAME: DeepLabV2Head, IN_FEATURES: [res5], ASPP_DILATIONS: [6, 12]}
SOLVER:
  OPTIMIZER: SGD
  BASE_LR: 0.00025
  WEIGHT_DECAY: 0.0005
  WARMUP_ITERS: 0
  IMS_PER_BATCH: 1
  MAX_ITER: 150000
  CHECKPOINT_PERIOD: 2000
ADAPTATION: {METHODS: [AdaptSeg]}
