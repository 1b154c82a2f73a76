_BASE_:
  - ../../parts/data/cityscapes_to_acdc.yaml
  - ../../parts/methods/dacs.yaml
