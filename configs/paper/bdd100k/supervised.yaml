_BASE_: ../../parts/methods/supervised.yaml
DATASETS: {TRAIN: [bdd100k_train], TEST: [bdd100k_val]}
INPUT:
  TEST: {BOX: [1280, 720]}
