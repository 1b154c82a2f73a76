# The first validation set pools three weathers, and overcast is the open domain.
DATASETS:
  TRAIN: [gta5]
  TARGET: [c-driving_train]
  TEST: [c-driving_val, c-driving_rainy_val, c-driving_snowy_val, c-driving_cloudy_val,
         c-driving_overcast_val]
INPUT:
  CROP: {SIZE: [540, 960]}
  SOURCE: {BOX: [1280, 720]}
  TARGET: {BOX: [960, 540]}
  TEST: {BOX: [960, 540]}
