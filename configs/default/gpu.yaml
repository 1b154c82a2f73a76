# What `dec run` without a recipe changes on a GPU: ViT-B with more blocks trained, on more pixels.
_BASE_: ../parts/networks/dinov2_b.yaml
MODEL:
  BACKBONE: {FREEZE_AT: 6}
  SEM_SEG_HEAD: {IN_FEATURES: [res4, res5]}
INPUT:
  CROP: {SIZE: [336, 448]}
SOLVER: {IMS_PER_BATCH: 6, COMPILE: never}
