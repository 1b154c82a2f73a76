# DACS on DeepLabV2, as the authors of DAFormer and MIC ran it again.
_BASE_: [../networks/deeplabv2.yaml, ../schedule.yaml, ../half_size.yaml]
SOLVER:
  EMA: {DECAY: 0.99}
ADAPTATION: {METHODS: [DACS], MARGINS: []}
