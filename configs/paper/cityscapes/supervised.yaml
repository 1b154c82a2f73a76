_BASE_: ../../parts/methods/supervised.yaml
DATASETS: {TRAIN: [cityscapes_train], TEST: [cityscapes_val]}
INPUT:
  TEST: {BOX: [2048, 1024]}
