"""The settings of a run: its data, its adaptation, its recipe and its stages."""

from dec.config.conditions import (
    ADAPTS,
    ALWAYS,
    ARCHITECTURE,
    METHODS,
    NEVER,
    ON_DATA,
    TRAINS,
    Condition,
    given,
    uses,
)
from dec.config.declaration import declare, declare_role
from dec.config.limits import NAMES, SHARE, choice, list_of, number
from dec.config.network_keys import HAS_TEACHER
from dec.device import default_device

_SIDES = ["top", "bottom", "left", "right"]
_FUSES = Condition(
    "any recipe, or a lone stage that makes a fuser or a SharedDEC",
    uses(ARCHITECTURE, "EnsembleModel", "TableFuser", "SharedDEC").holds,
)
_APART = Condition("a division into separate models", lambda x: x[ARCHITECTURE] != "SharedDEC")

key = declare(shared=True, keyed=False, read=ALWAYS)
key("OUTPUT_DIR", "./output", "The folder of the run or the stage.", path="folder")
key("PROJECTS", [], "Installed projects to load, such as [dha].", NAMES, stored=True)
key("SEED", 0, "The seed of every random draw.", number(0, 2**32), keyed=True, read=ON_DATA)
key(
    "HOOKS",
    [],
    "Hooks to add to every training, by their names in HOOK_REGISTRY.",
    NAMES,
    keyed=True,
    read=TRAINS,
)
key(
    "CLASSES.NAMES",
    [],
    "The names of the 2 to 254 classes, in order. If empty, those of the sources.",
    keyed=True,
    stored=True,
)
key(
    "CLASSES.COLORS",
    [],
    'The colour of each class, as [R, G, B] or "#rrggbb". If empty, DEC chooses.',
    stored=True,
)
key(
    "MODEL.DEVICE",
    default_device(),
    "The device: auto, cpu, cuda, cuda:N or mps. auto takes a CUDA GPU if there is one.",
)
key("CUDNN_BENCHMARK", True, "Let cuDNN find the fastest convolutions while training.")
key(
    "DATALOADER.NUM_WORKERS",
    -1,
    "Data loader workers per process. -1 chooses by the cores, or none without CUDA.",
    number(-1, 256),
)
key(
    "DATALOADER.CACHE_GB",
    0.0,
    "Gigabytes for caching decoded images, per stage and machine.",
    number(0),
)

# A stage's key has the data's fingerprint in place of its names.
key = declare("DATASETS", shared=True, keyed=False, read=ON_DATA, recipe=ALWAYS)
key("TRAIN", (), "The labelled sources.", NAMES, path="dataset")
key(
    "TRAIN_WEIGHTS",
    (),
    "Each source's share of the samples. If empty, it follows the sources' sizes.",
    list_of(number(1e-6)),
    keyed=True,
)
key("TARGET", (), "The unlabelled images to adapt to.", NAMES, shared=False, path="dataset")
key("FRAME_STRIDE", 10, "Use every n-th frame of a video.", number(1))
key("LABELLED", (), "Labelled images of the target, to train on.", NAMES, path="dataset")
key = declare("DATASETS", shared=True, read=ON_DATA & given("DATASETS.LABELLED"))
key(
    "LABELLED_SHARE",
    0.5,
    "The share of samples that come from DATASETS.LABELLED. At 1, no source is read.",
    number(0.01, 1),
)
key("HELD_OUT", (), "The names of images in DATASETS.LABELLED not to train on.", NAMES, keyed=False)
key = declare(keyed=False, read=ALWAYS)
key("DATASETS.TEST", (), "The validation sets.", NAMES, path="dataset")
key(
    "TEST.PROTOCOL",
    "official",
    "The scoring protocol, which sets the input size and classes. See docs/scoring.md.",
)
key("TEST.AMP", False, "Score in 16 bits, where the device has instructions for that.")
key(
    "TEST.EVAL_PERIOD",
    0,
    "The steps between extra scores, which are only logged. 0 means none.",
    number(0),
)

key = declare("ADAPTATION")
key(
    "METHODS",
    [],
    "The adaptation methods, such as [DACS, MIC], by their names in ADAPTATION_REGISTRY. "
    "If empty, the model does not adapt.",
    NAMES,
)
key(
    "MARGINS",
    _SIDES,
    "The sides on which the target's margins, if it has any, get no pseudo-labels.",
    list_of(choice(*_SIDES)),
    read=ADAPTS,
)
key = declare("ADAPTATION", read=HAS_TEACHER)
key(
    "CONFIDENCE",
    0.968,
    "A pseudo-label's weight is the share of its pixels that are this confident.",
    SHARE,
)
key("MIRROR", False, "The teacher averages its predictions for an image and its mirror image.")
key = declare("ADAPTATION", read=TRAINS & uses(METHODS, "DACS", "MIC"))
key(
    "JITTER_STRENGTH",
    0.2,
    "The most that colour jitter changes brightness, contrast, saturation and hue.",
    number(0, 0.5),
)
key("JITTER_PROBABILITY", 0.8, "The probability that a batch gets colour jitter.", SHARE)
key("BLUR_PROBABILITY", 0.5, "The probability that a batch is blurred.", SHARE)
key = declare("ADAPTATION.DACS", read=TRAINS & uses(METHODS, "DACS"))
key(
    "REPLACE_SOURCE",
    False,
    "Skip the pass on source images, and give its class weights to the pasted pixels.",
)
key = declare("ADAPTATION.MIC", read=TRAINS & uses(METHODS, "MIC"))
key("PATCH", 32, "The side of a masked patch, in pixels of the crop.", number(1))
key("RATIO", 0.7, "The probability that a patch is masked.", SHARE)
key(
    "WEIGHT",
    1.0,
    "The weight of the loss on masked images. With HRDA, only the fused loss counts.",
    number(0),
)
key("WITH_SOURCE", False, "Mask source and target crops, half each, without jitter or blur.")
key = declare("ADAPTATION.FEATURE_DISTANCE", read=TRAINS & uses(METHODS, "FeatureDistance"))
key(
    "CLASSES",
    [],
    "The classes whose features stay near the pretrained encoder's. If empty, Cityscapes' "
    "lights, signs, people and vehicles.",
)
key(
    "SHARE",
    0.75,
    "A feature counts if one of those classes fills this share of its area.",
    number(0.01, 1),
)
key("WEIGHT", 0.005, "The weight of the feature distance in the loss.", number(0))

key = declare("DEC", recipe=ALWAYS, stored=True, read=_FUSES)
key(
    "DIVISION",
    "",
    "A ready-made division of the classes: auto, B+V+H+T, a merge such as BV+HT, or "
    "random-1 to random-4. If empty, the model is undivided.",
)
key("CATEGORIES", {}, "Your own division, as `name: [classes]`. It replaces DEC.DIVISION.")
key = declare("DEC", recipe=ALWAYS, read=NEVER)
key("WARM_START", False, "Train on the sources first, and start each adaptation from that model.")
key(
    "TEACHER",
    "",
    "The model file to distil. The network learns from its masks for the target.",
    path="model",
)
key(
    "BASELINE_CATEGORIES",
    {},
    "A division with which --baselines also trains a shared-encoder model (SharedDEC).",
)
key(
    "CORRECTS",
    "",
    "The model file to tune on DATASETS.LABELLED. `dec correct` sets it.",
    path="model",
)
key("IN_TURN", (), "With DEC.CORRECTS, the labelled images to score on by cross-validation.", NAMES)
key("STEP_SCALE", 1.0, "A factor on the steps and the warm-up of every stage.", number(1e-6))
key(
    "SCALE_ENCODER_RATE",
    False,
    "Divide the encoder's learning rate by DEC.STEP_SCALE, if that is above 1.",
)
key = declare("DEC", read=NEVER, recipe=(given("DEC.DIVISION") | given("DEC.CATEGORIES")) & _APART)
key("FUSER", "", "The model file of a trained fuser, to use instead of training one.", path="model")
key(
    "FUSER_SOURCES",
    (),
    "The datasets that the fusers learn from. If empty, the sources.",
    NAMES,
    path="dataset",
)
declare_role("DEC.SOURCE_MODELS")
declare_role("DEC.ENSEMBLE")
# If anything is set here, the source models of WARM_START start from one undivided model.
declare_role("DEC.PRETRAINING", ("SOLVER",))

# `dec run` writes these into each stage's config.yaml.
declare("STAGE", read=ALWAYS)(
    "KIND", "train", "What the stage does: a name in STAGE_REGISTRY, in lower case."
)
key = declare("STAGE", read=NEVER, path="stage")
key("START_FROM", "", "The stage whose model gives the initial weights.")
key("MODELS", [], "The stages or model files of the category models, in order.")
key("MASKS", "", "The stage that cached the source masks.")
key("LABELS", "", "The stage whose stored labels for the target replace a teacher's pseudo-labels.")
key("FUSER", "", "The stage or model file of the fuser.")
