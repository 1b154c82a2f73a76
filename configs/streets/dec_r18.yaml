# DEC with ResNet-18 on a CPU. Give the datasets with --source, --target and --val.
_BASE_: base_r18.yaml
DEC:
  DIVISION: B+V+H+T
  ENSEMBLE:
    MODEL:
      MASK_ENCODING: one-hot
      BACKBONE: {NAME: build_resnet_backbone}
      RESNETS: {DEPTH: 18}
      SEM_SEG_HEAD:
        CONVS_DIM: 64
        ASPP_CHANNELS: 64
        ASPP_DILATIONS: [1, 2, 3]
        CLASSIFIER_STD: 0.1
    INPUT:
      CROP: {SIZE: [128, 128]}
      SOURCE: {SCALES: [1.0, 2.0]}
      TEST: {SCALE: 1.5}
      SAMPLING: {BALANCED: 1.0}
    SOLVER:
      MAX_ITER: 1200
      IMS_PER_BATCH: 4
      BASE_LR: 0.002
      WARMUP_ITERS: 50
      CLASS_WEIGHT_POWER: 0.5
      EMA: {DECAY: 0.98, KEEP_TEACHER: true}
