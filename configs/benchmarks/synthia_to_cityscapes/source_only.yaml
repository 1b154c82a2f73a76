_BASE_:
  - ../../parts/data/synthia_to_cityscapes.yaml
  - ../../parts/methods/source_only.yaml
