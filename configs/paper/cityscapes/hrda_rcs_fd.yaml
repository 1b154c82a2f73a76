_BASE_: [hrda.yaml, ../../parts/rare_class_sampling.yaml]
ADAPTATION: {METHODS: [DACS, FeatureDistance]}
