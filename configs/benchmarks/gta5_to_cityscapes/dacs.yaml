_BASE_:
  - ../../parts/data/gta5_to_cityscapes.yaml
  - ../../parts/methods/dacs.yaml
