# MiT-B5 under the DAFormer head. The ImageNet weights are for non-commercial use.
MODEL:
  BACKBONE: {NAME: build_mit_backbone, WEIGHTS: nvidia/mit-b5}
  SEM_SEG_HEAD: {NAME: DAFormerHead, IN_FEATURES: [res2, res3, res4, res5]}
