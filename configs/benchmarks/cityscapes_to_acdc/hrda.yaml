_BASE_:
  - ../../parts/data/cityscapes_to_acdc.yaml
  - ../../parts/methods/hrda.yaml
  - ../../parts/rare_class_sampling.yaml
ADAPTATION:
  METHODS: [DACS, FeatureDistance]
