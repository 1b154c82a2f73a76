# DEC in one network: four small heads on a frozen DINOv2-S, source only.
_BASE_: [frozen_dinov2.yaml, ../parts/shared_dec.yaml]
