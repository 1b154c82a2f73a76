# VFM-UDA (Englert et al., 2024): ClassMix and token masking, with a mirrored teacher pass.
_BASE_: vfm_source_only.yaml
MODEL:
  TIMM: {MASK_TOKEN: true}
ADAPTATION:
  METHODS: [DACS, MIC]
  MIRROR: true
  MIC: {PATCH: 14}
