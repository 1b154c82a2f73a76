_BASE_:
  - ../../parts/data/synthia_to_cityscapes.yaml
  - ../../parts/methods/dacs.yaml
