# Co-training on SegFormer-B5, after its first author's settings for these sources.
_BASE_: supervised.yaml
PROJECTS: [cotraining]
INPUT:
  SOURCE: {LAB: true, JITTER: [0.125, 0.5, 0.5, 0.05]}
  TARGET: {SCALES: [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]}
ADAPTATION: {METHODS: [CoTraining]}
COTRAINING:
  KEEP: 200
  SOURCE_SHARE: 0.5  # of a batch of two
  SELF: {STEPS: 16000, PORTIONS: [0.5, 0.75], THRESHOLDS: [0.5, 0.95]}
  CO: {STEPS: 16000}
