# DINOv2 ViT-S/14 under VFM-UDA's decoder.
MODEL:
  BACKBONE: {NAME: build_vit_backbone, WEIGHTS: facebook/dinov2-small}
  TIMM: {NAME: vit_small_patch14_dinov2}
  SEM_SEG_HEAD: {NAME: VFMHead, IN_FEATURES: [res5], CONVS_DIM: 96}
