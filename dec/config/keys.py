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
_FUSES = uses(ARCHITECTURE, "EnsembleModel", "TableFuser", "SharedDEC")
_APART = Condition("a division into separate models", lambda x: x[ARCHITECTURE] != "SharedDEC")

key = declare(shared=True, keyed=False, read=ALWAYS)
key("OUTPUT_DIR", "./output", "The folder of the run or the stage.", path="folder")
key("PROJECTS", [], "Installed projects to load, such as [dha].", NAMES, stored=True)
key("SEED", 0, "It decides every random draw.", number(0, 2**32), keyed=True, read=ON_DATA)
key("HOOKS", [], "Names in HOOK_REGISTRY, for every training.", NAMES, keyed=True, read=TRAINS)
key("CLASSES.NAMES", [], "2 to 254, in order; empty: the sources' own.", keyed=True, stored=True)
key("CLASSES.COLORS", [], '[R, G, B] or "#rrggbb" for each; empty: chosen for you.', stored=True)
key("MODEL.DEVICE", default_device(), "auto, cpu, cuda, cuda:N or mps. auto: a CUDA GPU, if any.")
key("CUDNN_BENCHMARK", True, "Tune convolutions while training, whose crops have one size.")
key("DATALOADER.NUM_WORKERS", -1, "Per process; -1: by the cores on a GPU.", number(-1, 256))
key("DATALOADER.CACHE_GB", 0.0, "Memory for decoded images, per stage and machine.", number(0))

# A stage's key has the data's fingerprint in place of its names.
key = declare("DATASETS", shared=True, keyed=False, read=ON_DATA, recipe=ALWAYS)
key("TRAIN", (), "The labelled sources.", NAMES, path="dataset")
key("TRAIN_WEIGHTS", (), "Each source's share; empty: by size.", list_of(number(1e-6)), keyed=True)
key("TARGET", (), "The unlabelled images to adapt to.", NAMES, shared=False, path="dataset")
key("FRAME_STRIDE", 10, "Of a video, use every n-th frame.", number(1))
key("LABELLED", (), "Labelled images of the target, to train on.", NAMES, path="dataset")
key = declare("DATASETS", shared=True, read=ON_DATA & given("DATASETS.LABELLED"))
key("LABELLED_SHARE", 0.5, "Their share of the samples; at 1, no source is read.", number(0.01, 1))
key("HELD_OUT", (), "The names of those among them that are not trained on.", NAMES, keyed=False)
key = declare(keyed=False, read=ALWAYS)
key("DATASETS.TEST", (), "The validation sets.", NAMES, path="dataset")
key("TEST.PROTOCOL", "official", "The input size and the class set: see docs/scoring.md.")
key("TEST.AMP", False, "Score in bfloat16, where the device has instructions for it.")
key("TEST.EVAL_PERIOD", 0, "Also score every so many steps, for the log alone.", number(0))

key = declare("ADAPTATION")
key("METHODS", [], "Names in ADAPTATION_REGISTRY, such as [DACS, MIC]; empty: none.", NAMES)
key("MARGINS", _SIDES, "The target's margins that count.", list_of(choice(*_SIDES)), read=ADAPTS)
key = declare("ADAPTATION", read=HAS_TEACHER)
key("CONFIDENCE", 0.968, "A pseudo-label's weight is the share of pixels this confident.", SHARE)
key("MIRROR", False, "The teacher averages its view with that of the mirror image.")
key = declare("ADAPTATION", read=HAS_TEACHER & given("MODEL.CATEGORY"))
key("OWN_PIXELS", False, "A category model takes that share over its own classes' pixels alone.")
key = declare("ADAPTATION", read=TRAINS & uses(METHODS, "DACS", "MIC"))
key("JITTER_STRENGTH", 0.2, "Of brightness, contrast, saturation and hue.", number(0, 0.5))
key("JITTER_PROBABILITY", 0.8, "Per batch.", SHARE)
key("BLUR_PROBABILITY", 0.5, "Per batch.", SHARE)
key = declare("ADAPTATION.DACS", read=TRAINS & uses(METHODS, "DACS"))
key("REPLACE_SOURCE", False, "Drop the source pass; the pasted pixels get its class weights.")
key = declare("ADAPTATION.MIC", read=TRAINS & uses(METHODS, "MIC"))
key("PATCH", 32, "The side of a masked patch, in pixels of the crop.", number(1))
key("RATIO", 0.7, "The chance that a patch is masked.", SHARE)
key("WEIGHT", 1.0, "Of the masked pass's loss; with HRDA, of its fused loss alone.", number(0))
key("WITH_SOURCE", False, "Mask source and target crops, half each, without jitter or blur.")
key = declare("ADAPTATION.FEATURE_DISTANCE", read=TRAINS & uses(METHODS, "FeatureDistance"))
key("CLASSES", [], "The objects; empty: Cityscapes' lights, signs, people and vehicles.")
key("SHARE", 0.75, "A feature counts if one such class fills this much of it.", number(0.01, 1))
key("WEIGHT", 0.005, "Of the distance in the loss.", number(0))

key = declare("DEC", recipe=ALWAYS, stored=True, read=_FUSES)
key("DIVISION", "", "auto, B+V+H+T, a merge such as BV+HT, or random-1 to 4; empty: none.")
key("CATEGORIES", {}, "Your own division, as `name: [classes]`. It replaces DIVISION.")
key = declare("DEC", recipe=ALWAYS, read=NEVER)
key("WARM_START", False, "Each target model starts from a source model of the same network.")
key("TEACHER", "", "A model file: the network learns from its labels for the target.", path="model")
key("BASELINE_CATEGORIES", {}, "--baselines also trains SharedDEC with this division.")
key("CORRECTS", "", "A model file: it is tuned on DATASETS.LABELLED.", path="model")
key("IN_TURN", (), "With CORRECTS, labelled images to hold out in turn and score on.", NAMES)
key("STEP_SCALE", 1.0, "It multiplies the steps and the warm-up of every stage.", number(1e-6))
key("SCALE_ENCODER_RATE", False, "A STEP_SCALE above 1 also divides the encoder's rate.")
key = declare("DEC", read=NEVER, recipe=(given("DEC.DIVISION") | given("DEC.CATEGORIES")) & _APART)
key("FUSER", "", "The model file of a trained fuser, in place of training one.", path="model")
key("FUSER_SOURCES", (), "What the fusers learn from; empty: the sources.", NAMES, path="dataset")
declare_role("DEC.SOURCE_MODELS")
declare_role("DEC.ENSEMBLE")
# If anything is set here, the source models of WARM_START start from one undivided model.
declare_role("DEC.PRETRAINING", ("SOLVER",))

# `dec run` writes these into each stage's config.yaml.
declare("STAGE", read=ALWAYS)("KIND", "train", "A name in STAGE_REGISTRY, in lower case.")
key = declare("STAGE", read=NEVER, path="stage")
key("START_FROM", "", "The stage whose model gives the first weights.")
key("MODELS", [], "The stages or model files of the category models, in order.")
key("MASKS", "", "The stage that cached the source masks.")
key("LABELS", "", "The stage that stored labels for the target, in place of a teacher's.")
key("FUSER", "", "The stage or model file of the fuser.")
