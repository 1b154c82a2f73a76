_BASE_:
  - ../../parts/data/synthia_to_cityscapes.yaml
  - ../../parts/methods/daformer.yaml
  - ../../parts/rare_class_sampling.yaml
ADAPTATION:
  METHODS: [DACS, FeatureDistance]
