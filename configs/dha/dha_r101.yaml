# On ResNet-101, with frozen batch norm and a head that learns ten times as fast.
_BASE_: [dha_vgg16.yaml, ../parts/networks/deeplabv2.yaml]
MODEL:
  BACKBONE: {FREEZE_NORM: true}
SOLVER: {BASE_LR: 0.0075, BACKBONE_MULTIPLIER: 0.1}
