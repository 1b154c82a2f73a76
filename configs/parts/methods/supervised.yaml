# SegFormer on a target's own labels, which the config that uses this names as its source.
_BASE_: [../networks/segformer.yaml, ../schedule.yaml]
MODEL:
  SEM_SEG_HEAD: {EMBED_DIM: 256, CONVS_DIM: 256}
INPUT:
  CROP: {SIZE: [1024, 1024]}
  SOURCE: {BOX: [2048, 1024], SCALES: [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]}
  TEST: {WINDOW: [1024, 1024], STRIDE: [768, 768]}
SOLVER: {MAX_ITER: 160000}
