_BASE_:
  - ../../parts/data/cityscapes_to_acdc.yaml
  - ../../parts/methods/source_only.yaml
