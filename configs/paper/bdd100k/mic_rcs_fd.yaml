_BASE_: [mic.yaml, ../../parts/rare_class_sampling.yaml]
ADAPTATION: {METHODS: [DACS, MIC, FeatureDistance]}
