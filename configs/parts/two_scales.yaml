# HRDA around a network, at full size.
MODEL: {META_ARCHITECTURE: HRDA}
INPUT:
  CROP: {SIZE: [1024, 1024]}
  TEST: {WINDOW: [1024, 1024]}
