# Co-training with ResNet-18 on a CPU, in few and short cycles.
_BASE_: base_r18.yaml
PROJECTS: [cotraining]
INPUT:
  SOURCE: {LAB: true}
SOLVER: {IMS_PER_BATCH: 4, MAX_ITER: 600, BASE_LR: 0.0003, WARMUP_ITERS: 20}
ADAPTATION: {METHODS: [CoTraining]}
COTRAINING:
  POOL: 60
  KEEP: 25
  SOURCE_SHARE: 0.5
  SELF: {CYCLES: 3, STEPS: 300}
  CO: {CYCLES: 2, STEPS: 300}
  FINAL_STEPS: 600
