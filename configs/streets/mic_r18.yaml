# MIC with ResNet-18, undivided, on a CPU. Give the datasets with --source, --target and --val.
_BASE_: base_r18.yaml
SOLVER: {MAX_ITER: 2000}
ADAPTATION:
  METHODS: [DACS, MIC]
  MIC: {PATCH: 16}
