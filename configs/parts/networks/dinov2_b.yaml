# DINOv2 ViT-B/14 under VFM-UDA's decoder.
MODEL:
  BACKBONE: {NAME: build_vit_backbone, WEIGHTS: facebook/dinov2-base}
  TIMM: {NAME: vit_base_patch14_dinov2}
  SEM_SEG_HEAD: {NAME: VFMHead, IN_FEATURES: [res5], CONVS_DIM: 192}
