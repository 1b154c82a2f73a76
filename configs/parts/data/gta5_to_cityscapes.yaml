DATASETS: {TRAIN: [gta5], TARGET: [cityscapes_train], TEST: [cityscapes_val]}
INPUT:
  SOURCE: {BOX: [2560, 1440]}
  TARGET: {BOX: [2048, 1024]}
  TEST: {BOX: [2048, 1024]}
