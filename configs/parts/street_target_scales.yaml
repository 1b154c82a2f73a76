# For a source-only street recipe, once a UDA method is added to it.
INPUT:
  TARGET: {SCALES: [1.2, 1.8]}
