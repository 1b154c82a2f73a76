_BASE_:
  - ../parts/data/musketeers_to_mapillary.yaml
  - ../parts/methods/cotraining.yaml
INPUT:
  TARGET: {BOX: [1632, 1216]}
  TEST: {BOX: [1632, 1216]}
