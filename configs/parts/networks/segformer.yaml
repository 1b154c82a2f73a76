# MiT-B5 under the SegFormer head. The ImageNet weights are for non-commercial use.
_BASE_: daformer.yaml
MODEL:
  SEM_SEG_HEAD: {NAME: SegFormerHead, EMBED_DIM: 768, CONVS_DIM: 768}
