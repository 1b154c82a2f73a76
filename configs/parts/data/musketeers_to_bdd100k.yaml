DATASETS: {TRAIN: [musketeers], TARGET: [bdd100k_train], TEST: [bdd100k_val]}
INPUT:
  SOURCE: {BOX: [2560, 1440]}
  TARGET: {BOX: [2560, 1440]}
  TEST: {BOX: [2560, 1440]}
