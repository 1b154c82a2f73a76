# ResNet-101 V1c under the DeepLabV2 head, with the two dilations that UDA work uses.
MODEL:
  BACKBONE:
    NAME: build_resnet_v1c_backbone
    WEIGHTS: https://download.openmmlab.com/pretrain/third_party/resnet101_v1c-e67eebb6.pth
  RESNETS: {DEPTH: 101}
  SEM_SEG_HEAD: {NAME: DeepLabV2Head, IN_FEATURES: [res5], ASPP_DILATIONS: [6, 12]}
