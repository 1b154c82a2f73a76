# A recipe for your own data and classes. Copy it, edit the classes and categories, and run
#
#     dec run --config-file my.yaml --source SIM --target FOOTAGE --val LABELLED --output run
#
# The files in `dec/config` declare every key. A name under _BASE_ is looked up beside this file,
# then among the shipped configs.
_BASE_: streets/dec_r18.yaml  # ResNet-18, for images of about 640 x 360; it trains on a CPU

CLASSES:
  # 2 to 254 names. A class's place in this list is its value in every predicted mask.
  NAMES: [soil, path, crop, weed, stone]
  # Optional: a colour for each, as [R, G, B] or "#rrggbb".
  COLORS: ["#7a5230", "#c8b68a", "#2e9e3f", "#d93a3a", "#9aa0a6"]

INPUT:
  # Images are resized to fit these boxes (long side, short side). Choose them so that an object
  # has about the same size in the source and in the target. TEST goes with TARGET.
  SOURCE: &source {BOX: [640, 360]}
  TARGET: &target {BOX: [640, 360]}
  TEST: *target

DEC:
  # Each class once. Group classes that look alike or belong together; each group gets a model.
  CATEGORIES:
    ground: [soil, path, stone]
    plants: [crop, weed]
  STEP_SCALE: 1.0  # multiplies every stage's steps: 0.01 for a quick trial, more with a GPU
  ENSEMBLE:
    INPUT: {SOURCE: *source, TEST: *target}

DATASETS:
  TRAIN: []  # the labelled sources, unless you give --source
  TRAIN_WEIGHTS: []  # such as [3, 1]; empty: each source by its number of images
  TARGET: []  # folders of images, or videos, unless you give --target
  TEST: []  # optional labelled real images, unless you give --val
  FRAME_STRIDE: 10  # of a video, every 10th frame
