"""Every setting, with its default. Sizes named SIZE are (height, width), as in Detectron2."""

from detectron2.config import CfgNode as CN
from detectron2.projects.deeplab import add_deeplab_config

# Detectron2 keys outside MODEL that keep their meaning here. Setting any other is an error.
DETECTRON2_KEYS = frozenset({
    "VERSION", "OUTPUT_DIR", "SEED", "CUDNN_BENCHMARK", "DATASETS.TRAIN", "DATASETS.TEST",
    "DATALOADER.NUM_WORKERS", "INPUT.CROP.SIZE", "INPUT.RANDOM_FLIP", "TEST.EVAL_PERIOD",
    "SOLVER.MAX_ITER", "SOLVER.IMS_PER_BATCH", "SOLVER.BASE_LR", "SOLVER.MOMENTUM",
    "SOLVER.WEIGHT_DECAY", "SOLVER.WEIGHT_DECAY_NORM", "SOLVER.WARMUP_ITERS",
    "SOLVER.WARMUP_FACTOR", "SOLVER.CHECKPOINT_PERIOD", "SOLVER.AMP.ENABLED",
})  # fmt: skip
# The sections that describe one network and its training. Each role in DEC has its own.
NETWORK_SECTIONS = ("MODEL", "INPUT", "SOLVER")


def add_dec_config(cfg: CN) -> None:
    """Add this project's keys to a Detectron2 config, and replace defaults that do not suit it.

    Model files and stage keys record only what differs from these defaults, so a released default
    never changes.
    """
    add_deeplab_config(cfg)
    cfg.CUDNN_BENCHMARK = True  # while training, whose crops have one size
    cfg.PROJECTS = []  # installed projects to load, such as [dha]: they add keys and methods
    cfg.SEED = 0  # with the step and the position in the batch, it decides every random draw
    _add_data(cfg)
    _add_model(cfg)
    _add_input(cfg)
    _add_solver(cfg)
    _add_adaptation(cfg)
    _add_recipe(cfg)
    _add_stage(cfg)


def network_role(cfg: CN) -> CN:
    """The sections of one more network in a recipe. They do not inherit from the top level."""
    return CN({section: cfg[section].clone() for section in NETWORK_SECTIONS})


def _add_data(cfg: CN) -> None:
    cfg.CLASSES = CN()
    cfg.CLASSES.NAMES = []  # 2 to 254 names, in the order of their indices; empty: Cityscapes' 19
    cfg.CLASSES.COLORS = []  # [R, G, B] or "#rrggbb" for each class; empty: chosen for you

    # DATASETS.TRAIN lists the labelled sources and DATASETS.TEST the validation sets.
    cfg.DATASETS.TARGET = ()  # the unlabelled images to adapt to
    cfg.DATASETS.TRAIN_WEIGHTS = ()  # each source's share of the samples; empty: by its size
    cfg.DATASETS.FRAME_STRIDE = 10  # of a video, use every n-th frame
    cfg.DATALOADER.NUM_WORKERS = -1  # per process; -1: none on a CPU, by the cores on a GPU
    cfg.DATALOADER.CACHE_GB = 0.0  # memory for decoded images, per stage and machine
    cfg.TEST.PROTOCOL = "official"  # input size and class set for scoring: see docs/scoring.md


def _add_model(cfg: CN) -> None:
    model = cfg.MODEL
    model.META_ARCHITECTURE = "Segmenter"
    model.DEVICE = "auto"  # "auto", "cpu", "cuda" or "cuda:N"
    model.WEIGHTS = ""  # a model file to start from, or with --eval-only to score
    model.CATEGORY = []  # the classes of a category model; empty: an undivided model
    model.PARTS = []  # of a DEC model: the settings of each category model, then of the fuser
    model.SOURCE_CLASSES = []  # the classes that the sources hold; training fills it in
    model.VALUE_RANGE = []  # black and white in images of more than 8 bits; training fills it in
    model.PIXEL_MEAN = [123.675, 116.28, 103.53]  # RGB
    model.PIXEL_STD = [58.395, 57.12, 57.375]  # RGB
    model.MASK_ENCODING = "scaled"  # the ensemble model's input: "scaled" (paper) or "one-hot"
    model.BRANCH_BLOCKS = 0  # of SharedDEC on a ViT: each category has so many last blocks

    model.BACKBONE.FREEZE_AT = 0  # so many first stages of a ResNet, or blocks of a ViT
    model.BACKBONE.WEIGHTS = ""  # pretrained: a Hugging Face name, file or URL; empty: random
    model.BACKBONE.FREEZE_NORM = False  # keep the encoder's batch norm as it was pretrained
    model.TIMM = CN()
    model.TIMM.NAME = ""  # the encoder of build_timm_backbone and of build_vit_backbone
    model.TIMM.MASK_TOKEN = False  # a ViT sees the patches that MIC hides as DINOv2's mask token
    model.MIT = CN()
    model.MIT.VARIANT = "b5"  # of build_mit_backbone: "b0" to "b5"
    model.MIT.WIDTHS = []  # of the four stages; empty: the variant's
    model.MIT.DEPTHS = []  # of the four stages; empty: the variant's
    model.MIT.HEADS = [1, 2, 5, 8]  # attention heads of the four stages
    model.MIT.DROP_PATH = 0.1  # at the last block; it rises linearly from 0
    model.RESNETS.NORM = "BN"
    model.RESNETS.STRIDE_IN_1X1 = False  # as timm's and torchvision's weights need
    model.RESNETS.OUT_FEATURES = ["res2", "res3", "res4", "res5"]

    head = model.SEM_SEG_HEAD
    head.NAME = "DeepLabV3PlusHead"
    head.IN_FEATURES = ["res2", "res5"]
    head.CONVS_DIM = 256
    head.EMBED_DIM = 256  # of each feature map in DAFormerHead and SegFormerHead
    head.DROPOUT = 0.1  # of channels, before the classifier of those two heads
    head.NORM = "BN"  # "BN" and "SyncBN" both mean: batch norm, shared when there are several GPUs
    head.CLASSIFIER_STD = 0.0  # of the last layer's first weights; 0: the head's own choice
    head.LOSS_TYPE = "cross_entropy"  # or "hard_pixel_mining": only the hardest 20 % of pixels

    model.HRDA = CN()  # for META_ARCHITECTURE "HRDA"
    model.HRDA.DETAIL_SIZE = (512, 512)  # of a detail crop; windows slide by half of it
    model.HRDA.DETAIL_WEIGHT = 0.1  # the detail loss's share; the fused loss has the rest
    model.HRDA.ATTENTION_DIM = 256  # the width of the scale attention


def _add_input(cfg: CN) -> None:
    cfg.INPUT.CROP.SIZE = (512, 512)  # of training crops; smaller images are padded
    for role in ("SOURCE", "TARGET"):
        cfg.INPUT[role] = CN()
        cfg.INPUT[role].BOX = ()  # (long, short) side that images are resized to fit; empty: none
        # Then a further factor: log-uniform between two values, or else one of those listed.
        cfg.INPUT[role].SCALES = (1.0,)
    # Give each source image the CIELAB means and deviations of a random target image.
    cfg.INPUT.SOURCE.LAB = False
    cfg.INPUT.SOURCE.JITTER = ()  # the most of brightness, contrast, saturation, hue; empty: none
    cfg.INPUT.SOURCE.JITTER_PROBABILITY = 0.9  # per image
    cfg.INPUT.TEST = CN()
    cfg.INPUT.TEST.BOX = ()  # as above, for prediction
    cfg.INPUT.TEST.SCALE = 1.0  # then a further factor
    cfg.INPUT.TEST.WINDOW = ()  # the size of a sliding window; empty: the whole image at once
    cfg.INPUT.TEST.STRIDE = ()  # of that window; empty: half its size
    cfg.INPUT.TEST.FLIP = False  # average the probabilities with those of the mirror image

    cfg.INPUT.SAMPLING = CN()
    # The share of source crops that are placed on a class drawn uniformly.
    cfg.INPUT.SAMPLING.BALANCED = 0.0
    cfg.INPUT.SAMPLING.RARE = rare = CN()  # DAFormer's rare class sampling, instead of BALANCED
    rare.ENABLED = False
    rare.TEMPERATURE = 0.01  # a class of pixel share f is drawn in proportion to exp((1 - f) / T)
    rare.IMAGE_SHARE = 3000 / (1914 * 1052)  # an image must have more of the class than this
    rare.IMAGE_PIXELS = 0  # if not 0, that threshold in pixels instead, whatever the image's size
    rare.CROP_SHARE = 1500 / 512**2  # a crop should have more of the class than this


def _add_solver(cfg: CN) -> None:
    solver = cfg.SOLVER
    solver.OPTIMIZER = "AdamW"  # or "Adam" or "SGD"
    solver.BETAS = (0.9, 0.999)  # of Adam and AdamW
    solver.IMS_PER_BATCH = 2  # source images a step, over all GPUs; as many target images join them
    solver.BACKBONE_MULTIPLIER = 1.0  # the encoder's learning rate over BASE_LR
    solver.LAYER_DECAY = 1.0  # a ViT block's learning rate over that of the block above it
    solver.WEIGHT_DECAY_LAYER_NORM = 0.0  # WEIGHT_DECAY_NORM is for batch and group norm
    solver.CHECKPOINT_PERIOD = 500
    solver.AMP.ENABLED = True  # train in bfloat16 where the device has instructions for it
    solver.COMPILE = "auto"  # "always", "never", or "auto": on a GPU, from 5,000 steps on
    solver.CHECKPOINT_ACTIVATIONS = False  # recompute them in the backward pass: less memory
    # Accumulate gradients over this many images at a time; 0: all at once. Batch norm then sees
    # only so many.
    solver.MICRO_BATCH = 0
    solver.CLASS_WEIGHT_POWER = 0.0  # weigh a class's source loss by its share to minus this power
    solver.EMA = CN()
    solver.EMA.DECAY = 0.999  # the teacher's cap: at step t it keeps min(1 - 1 / (t + 1), DECAY)
    solver.EMA.KEEP_TEACHER = False  # the model file holds the teacher instead of the student


def _add_adaptation(cfg: CN) -> None:
    cfg.ADAPTATION = adaptation = CN()
    adaptation.METHODS = []  # names in ADAPTATION_REGISTRY, such as [DACS, MIC]; empty: none
    adaptation.CONFIDENCE = 0.968  # a pseudo-label's weight is the share of pixels this confident
    adaptation.MIRROR = False  # the teacher averages its view with that of the mirror image
    adaptation.JITTER_STRENGTH = 0.2  # of brightness, contrast, saturation and hue
    adaptation.JITTER_PROBABILITY = 0.8  # per batch
    adaptation.BLUR_PROBABILITY = 0.5  # per batch
    adaptation.MARGINS = ["top", "bottom", "left", "right"]  # the target's margins that count

    adaptation.DACS = CN()
    # Drop the source pass, and give its class weights to the pasted pixels.
    adaptation.DACS.REPLACE_SOURCE = False

    adaptation.MIC = mic = CN()
    mic.PATCH = 32  # the side of a masked patch, in pixels of the crop
    mic.RATIO = 0.7  # the chance that a patch is masked
    mic.WEIGHT = 1.0  # of the masked pass's loss
    mic.WITH_SOURCE = False  # mask source and target crops, half each, without jitter or blur

    adaptation.FEATURE_DISTANCE = distance = CN()
    distance.CLASSES = []  # the objects; empty: Cityscapes' lights, signs, people and vehicles
    distance.SHARE = 0.75  # a feature counts if one such class fills this much of its cell
    distance.WEIGHT = 0.005  # of the distance in the loss


def _add_recipe(cfg: CN) -> None:
    """What `dec run` reads. The top-level sections describe the target models."""
    cfg.DEC = dec = CN()
    dec.DIVISION = ""  # "B+V+H+T", a merge such as "BV+HT", "random-1" to "random-4"; empty: none
    dec.CATEGORIES = CN(new_allowed=True)  # your own division, `name: [classes]`; replaces DIVISION
    # Each target model starts from the source model of its category, which therefore takes the
    # top-level MODEL and INPUT. The baselines start from an undivided source model.
    dec.WARM_START = False
    # If anything is set here, an undivided source model is trained first, and the source models of
    # WARM_START start from it. Short schedules gain: the categories share its steps.
    dec.PRETRAINING = CN({"SOLVER": cfg.SOLVER.clone()})
    dec.FUSER = ""  # the model file of a trained fuser, to use instead of training one
    dec.FUSER_SOURCES = ()  # what the source models and fusers learn from; empty: DATASETS.TRAIN
    dec.TEACHER = ""  # a model file: the network learns from its labels for the target
    dec.STEP_SCALE = 1.0  # multiplies the steps and the warm-up of every stage
    dec.SOURCE_MODELS, dec.ENSEMBLE = network_role(cfg), network_role(cfg)
    dec.ENSEMBLE.MODEL.META_ARCHITECTURE = "EnsembleModel"


def _add_stage(cfg: CN) -> None:
    """What `dec run` writes into each stage's config.yaml. All but KIND name what it reads."""
    cfg.STAGE = CN()
    cfg.STAGE.KIND = "train"  # a name in STAGE_REGISTRY, in lower case
    cfg.STAGE.START_FROM = ""  # the stage whose model gives the first weights
    cfg.STAGE.MODELS = []  # the stages or model files of the category models, in order
    cfg.STAGE.MASKS = ""  # the stage that cached the source masks
    cfg.STAGE.LABELS = ""  # the stage that stored labels for the target, in place of a teacher's
    cfg.STAGE.FUSER = ""  # the stage or model file of the fuser
