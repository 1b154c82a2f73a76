_BASE_: ../../parts/methods/supervised.yaml
DATASETS: {TRAIN: [mapillary_train], TEST: [mapillary_val]}
INPUT:
  TEST: {BOX: [1632, 1216]}
