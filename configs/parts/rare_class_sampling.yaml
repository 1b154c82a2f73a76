# DAFormer's rare class sampling, with its threshold in pixels as published.
INPUT:
  SAMPLING:
    RARE: {ENABLED: true, IMAGE_PIXELS: 3000}
