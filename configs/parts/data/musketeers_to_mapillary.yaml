DATASETS: {TRAIN: [musketeers], TARGET: [mapillary_train], TEST: [mapillary_val]}
INPUT:
  SOURCE: {BOX: [2560, 1440]}
  TARGET: {BOX: [2048, 1024]}
  TEST: {BOX: [2048, 1536]}  # whole 4:3 images, at the scale of training
