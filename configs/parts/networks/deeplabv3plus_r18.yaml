# Detectron2's DeepLabV3+ on ResNet-18, at stride 32.
MODEL:
  BACKBONE: {NAME: build_resnet_backbone, WEIGHTS: timm/resnet18.a1_in1k}
  RESNETS: {DEPTH: 18}
