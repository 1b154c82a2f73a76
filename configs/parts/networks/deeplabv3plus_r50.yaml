# Detectron2's DeepLabV3+ on ResNet-50, at stride 16.
MODEL:
  BACKBONE: {NAME: build_resnet_deeplab_backbone, WEIGHTS: timm/resnet50.a1_in1k}
  RESNETS: {DEPTH: 50, STEM_TYPE: basic, RES5_DILATION: 2}
