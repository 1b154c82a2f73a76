# HRDA, without rare class sampling and feature distance.
_BASE_: [../networks/daformer.yaml, ../schedule.yaml, ../two_scales.yaml]
ADAPTATION: {METHODS: [DACS]}
