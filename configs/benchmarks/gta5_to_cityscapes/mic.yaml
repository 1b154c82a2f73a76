_BASE_:
  - ../../parts/data/gta5_to_cityscapes.yaml
  - ../../parts/methods/mic.yaml
  - ../../parts/rare_class_sampling.yaml
ADAPTATION:
  METHODS: [DACS, MIC, FeatureDistance]
