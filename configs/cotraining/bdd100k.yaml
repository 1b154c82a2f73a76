_BASE_:
  - ../parts/data/musketeers_to_bdd100k.yaml
  - ../parts/methods/cotraining.yaml
INPUT:
  TARGET: {BOX: [1280, 720]}
  TEST: {BOX: [1280, 720]}
