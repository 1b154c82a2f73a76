# The datasets' boxes are HRDA's. The other methods work at half that size.
INPUT:
  CROP: {SIZE: [512, 512]}
  SOURCE: {SCALES: [0.5]}
  TARGET: {SCALES: [0.5]}
  TEST: {SCALE: 0.5}
