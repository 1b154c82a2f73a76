# Detectron2's DeepLabV3+ on ResNet-101 with the DeepLab stem ("R-103"), at stride 16.
MODEL:
  BACKBONE: {NAME: build_resnet_deeplab_backbone, WEIGHTS: "detectron2://DeepLab/R-103.pkl"}
  RESNETS: {DEPTH: 101, STEM_OUT_CHANNELS: 128, RES5_DILATION: 2}
