DATASETS: {TRAIN: [cityscapes_train], TARGET: [acdc_train], TEST: [acdc_val]}
INPUT:
  SOURCE: {BOX: [2048, 1024]}
  TARGET: {BOX: [1920, 1080]}
  TEST: {BOX: [1920, 1080]}
