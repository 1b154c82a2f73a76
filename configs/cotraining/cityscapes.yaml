_BASE_:
  - ../parts/data/musketeers_to_cityscapes.yaml
  - ../parts/methods/cotraining.yaml
