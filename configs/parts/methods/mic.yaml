# MIC on HRDA, without rare class sampling and feature distance.
_BASE_: hrda.yaml
ADAPTATION:
  METHODS: [DACS, MIC]
  MIC: {PATCH: 64}
