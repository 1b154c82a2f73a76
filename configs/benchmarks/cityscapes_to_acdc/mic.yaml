_BASE_:
  - ../../parts/data/cityscapes_to_acdc.yaml
  - ../../parts/methods/mic.yaml
  - ../../parts/rare_class_sampling.yaml
ADAPTATION:
  METHODS: [DACS, MIC, FeatureDistance]
  MIC: {WITH_SOURCE: true}
