# On ResNet-101, with frozen batch norm and a head that learns ten times as fast.
_BASE_: [adaptseg_vgg16.yaml, ../parts/networks/deeplabv2.yaml]
MODEL:
  BACKBONE: {FREEZE_NORM: true}
SOLVER: {BASE_LR: 0.0025, BACKBONE_MULTIPLIER: 0.1}
