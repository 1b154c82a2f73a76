"""The settings of one network and its training. Sizes are (height, width), as in Detectron2."""

from dec.config.conditions import (
    ADAPTS,
    ALWAYS,
    ARCHITECTURE,
    ENCODER,
    HEAD,
    METHODS,
    NEVER,
    ON_DATA,
    ON_IMAGES,
    SEGMENTS,
    TRAINS,
    Condition,
    given,
    uses,
    without,
)
from dec.config.declaration import declare
from dec.config.limits import (
    RANGE,
    SCALE,
    SCALES,
    SHARE,
    SIZE,
    SIZE_OR_NONE,
    choice,
    list_of,
    number,
)

_RESNETS = ("build_resnet_backbone", "build_resnet_deeplab_backbone")
_FPNS = ("build_resnet_fpn_backbone", "build_retinanet_resnet_fpn_backbone")
_V1C, _VIT = "build_resnet_v1c_backbone", "build_vit_backbone"
_DEEPLAB, _EMBEDDING = "DeepLabV3PlusHead", ("DAFormerHead", "SegFormerHead")
_NORM, _WIDTH = choice("BN", "SyncBN", "FrozenBN", "GN"), number(1, 8192)
_NORMED, _DILATED = (
    (_DEEPLAB, *_EMBEDDING, "SemSegFPNHead"),
    (_DEEPLAB, "DAFormerHead", "DeepLabV2Head"),
)
_LOSS = choice("cross_entropy", "hard_pixel_mining")
_PARTS = ("a list of three or more mappings", lambda x: [*map(type, x)] == [dict] * max(len(x), 3))

_MAKES_A_MODEL = TRAINS | uses("STAGE.KIND", "table")
_HRDA, _SHARED, _ENSEMBLE = (
    TRAINS & uses(ARCHITECTURE, x) for x in ("HRDA", "SharedDEC", "EnsembleModel")
)
_FREEZES = SEGMENTS & uses(ENCODER, *_RESNETS, *_FPNS, _V1C, _VIT)
_ADAM = TRAINS & (uses("SOLVER.OPTIMIZER", "AdamW", "Adam") | uses(METHODS, "Hallucination"))
HAS_TEACHER = TRAINS & without("STAGE.LABELS") & uses(METHODS, "DACS", "MIC", "FeatureDistance")
_TUNES = TRAINS & Condition(
    "DEC.WARM_START or MODEL.WEIGHTS", lambda x: x["STAGE.START_FROM"] or x["MODEL.WEIGHTS"]
)
_EMA = HAS_TEACHER | TRAINS & given("SOLVER.EMA.KEEP_TEACHER")


def _encoder(*names: str) -> Condition:
    return SEGMENTS & uses(ENCODER, *names)


def _head(*names: str) -> Condition:
    return SEGMENTS & uses(HEAD, *names)


key = declare("MODEL", stored=True)
key("META_ARCHITECTURE", "Segmenter", "Or HRDA or SharedDEC.", read=_MAKES_A_MODEL)
key("CATEGORY", [], "The classes of a category model; empty: an undivided model.")
key("WEIGHTS", "", "A model file to start from, or to score.", stored=False, path="model")
key("MASK_ENCODING", "scaled", "The ensemble's input.", choice("scaled", "one-hot"), read=_ENSEMBLE)
key("FULL_SIZE_PATH", False, "The ensemble corrects a table of one-hot masks.", read=_ENSEMBLE)
key("BRANCH_BLOCKS", 0, "Each category has so many last blocks of a ViT.", number(0), read=_SHARED)
key = declare("MODEL", stored=True, read=SEGMENTS & ON_IMAGES)
key("PIXEL_MEAN", [123.675, 116.28, 103.53], "Of R, G and B.", list_of(number(0, 255), 3))
key("PIXEL_STD", [58.395, 57.12, 57.375], "Of R, G and B.", list_of(number(1e-6), 3))
key = declare("MODEL", stored=True, read=NEVER)  # training fills these in
key("SOURCE_CLASSES", [], "The classes that the sources hold.")
key("VALUE_RANGE", [], "Black and white in deep images.", RANGE, predicts=True)
key("PARTS", [], "Of a DEC model: the settings of each category model, then of the fuser.", _PARTS)

key = declare("MODEL.BACKBONE", stored=True, read=SEGMENTS)
key("NAME", "build_resnet_backbone", "A name in Detectron2's BACKBONE_REGISTRY.")
key("WEIGHTS", "", "A Hugging Face name, file or URL; empty: random.", stored=False, path="weights")
key("FREEZE_NORM", False, "Keep the encoder's batch norm as it was pretrained.")
key(
    "FREEZE_AT",
    0,
    "So many first stages of a ResNet, or blocks of a ViT.",
    number(0),
    read=_FREEZES,
)

key = declare("MODEL.TIMM", stored=True)
key("NAME", "", "The encoder, by timm's name.", read=_encoder(_VIT, "build_timm_backbone"))
key("MASK_TOKEN", False, "Patches that MIC hides become the mask token.", read=_encoder(_VIT))

key = declare("MODEL.MIT", stored=True, read=_encoder("build_mit_backbone"))
key("VARIANT", "b5", "From b0 to b5.")
key("WIDTHS", [], "Of the four stages; empty: the variant's.", list_of(number(1, 4096), 0, 4))
key("DEPTHS", [], "Of the four stages; empty: the variant's.", list_of(number(1, 256), 0, 4))
key("HEADS", [1, 2, 5, 8], "Attention heads of the four stages.", list_of(number(1, 256), 4))
key("DROP_PATH", 0.1, "At the last block; it rises linearly from 0.", SHARE)

key = declare("MODEL.RESNETS", stored=True, read=_encoder(*_RESNETS, *_FPNS, _V1C))
key("DEPTH", 50, "The number of layers.", choice(18, 34, 50, 101, 152))
key("STEM_OUT_CHANNELS", 64, "The width of the stem.", _WIDTH)
key("WIDTH_PER_GROUP", 64, "The width of the first bottleneck, for each group.", _WIDTH)
key = declare("MODEL.RESNETS", stored=True, read=_encoder(*_RESNETS, *_FPNS))
key("NORM", "BN", "The normalisation layers.", _NORM)
key("OUT_FEATURES", ["res2", "res3", "res4", "res5"], "Later stages are not built.")
key("NUM_GROUPS", 1, "Above 1, it is a ResNeXt.", _WIDTH)
key("RES2_OUT_CHANNELS", 256, "The width of res2; 64 at the depths 18 and 34.", _WIDTH)
key("RES5_DILATION", 1, "Dilate res5 in place of its stride.")
key("STRIDE_IN_1X1", False, "False for timm's and torchvision's weights.")
key("DEFORM_ON_PER_STAGE", [False] * 4, "Which stages have deformable convolutions.")
key("DEFORM_MODULATED", False, "Use their second version.")
key("DEFORM_NUM_GROUPS", 1, "Their groups.")
key = declare("MODEL.RESNETS", stored=True, read=_encoder("build_resnet_deeplab_backbone"))
key("STEM_TYPE", "deeplab", "Three 3x3 convolutions, or one 7x7.", choice("deeplab", "basic"))
key("RES4_DILATION", 1, "Dilate res4 in place of its stride.")
key("RES5_MULTI_GRID", [1, 2, 4], "Factors on the dilation of each block of res5.")

key = declare("MODEL.FPN", stored=True, read=_encoder(*_FPNS))
key("IN_FEATURES", [], "The ResNet's maps that the pyramid is built on.")
key("OUT_CHANNELS", 256, "The width of each level.", _WIDTH)
key("NORM", "", "The normalisation layers; empty: none.")
key("FUSE_TYPE", "sum", "How two levels are joined.", choice("sum", "avg"))

key = declare("MODEL.SEM_SEG_HEAD", stored=True, read=SEGMENTS)
key("NAME", _DEEPLAB, "A name in Detectron2's SEM_SEG_HEADS_REGISTRY.")
key("IN_FEATURES", ["res2", "res5"], "The encoder's maps that the head reads.")
key("CLASSIFIER_STD", 0.0, "Of the last layer's first weights; 0: the head's choice.", number(0))
key("LOSS_TYPE", "cross_entropy", "Over all pixels, or the hardest 20 %.", _LOSS)
key("CONVS_DIM", 256, "The head's width.", _WIDTH, read=_head(*_NORMED, "VFMHead"))
key("NORM", "BN", "BN is shared among the GPUs, as SyncBN is.", _NORM, read=_HRDA | _head(*_NORMED))
key("EMBED_DIM", 256, "The width of each map's embedding.", _WIDTH, read=_head(*_EMBEDDING))
key("DROPOUT", 0.1, "Of channels, before the classifier.", SHARE, read=_HRDA | _head(*_EMBEDDING))
key("ASPP_DILATIONS", [6, 12, 18], "Of the parallel branches.", read=_head(*_DILATED))
key("COMMON_STRIDE", 4, "The stride of the logits.", read=_head(_DEEPLAB, "SemSegFPNHead"))
key = declare("MODEL.SEM_SEG_HEAD", stored=True, read=_head(_DEEPLAB))
key("ASPP_CHANNELS", 256, "The width of the parallel branches.", _WIDTH)
key("ASPP_DROPOUT", 0.1, "After those branches.", SHARE)
key("PROJECT_FEATURES", ["res2"], "The finer maps that the decoder joins.")
key("PROJECT_CHANNELS", [48], "The widths that those are projected to.")
key("USE_DEPTHWISE_SEPARABLE_CONV", False, "In the branches and the decoder.")

key = declare("MODEL.HRDA", stored=True, read=_HRDA)
key("DETAIL_SIZE", (512, 512), "Of a detail crop; windows slide by half of it.", SIZE)
key("DETAIL_WEIGHT", 0.1, "The detail loss's share; the fused loss has the rest.", SHARE)
key("ATTENTION_DIM", 256, "The width of the scale attention.", _WIDTH)

key = declare("INPUT")
key("CROP.SIZE", (512, 512), "Of training crops; smaller images are padded.", SIZE)
key("CROP.SINGLE_CATEGORY_MAX_AREA", 1.0, "Prefer crops that no class fills more of.", SHARE)
key("RANDOM_FLIP", "horizontal", "Of half the crops.", choice("horizontal", "vertical", "none"))
_SEES_TARGET = ADAPTS | TRAINS & given("DATASETS.LABELLED")
for key in (declare("INPUT.SOURCE"), declare("INPUT.TARGET", read=_SEES_TARGET)):
    key("BOX", (), "The (long, short) sides that images are resized to fit.", SIZE_OR_NONE)
    key("MEGAPIXELS", 0.0, "Without BOX, the area that they are resized to.", number(0, 128))
    key("SCALES", (1.0,), "Then a factor: log-uniform between two, or one of those listed.", SCALES)
key = declare("INPUT.SOURCE", read=ON_IMAGES)
key("LAB", False, "Give each image the CIELAB means and deviations of a random target image.")
key("JITTER", (), "The most of brightness, contrast, saturation and hue.", list_of(SHARE, 0, 4))
key("JITTER_PROBABILITY", 0.9, "Per image.", SHARE, read=ON_IMAGES & given("INPUT.SOURCE.JITTER"))
key("SOLID_CLASSES", [], "See-through classes, such as fence, whose labels get their gaps filled.")
key = declare("INPUT.SOURCE", read=ON_IMAGES & given("INPUT.SOURCE.SOLID_CLASSES"))
key("GAP_RADIUS", 6, "Half the width of those gaps, in pixels of the crop.", number(1, 64))

key = declare("INPUT.TEST", stored=True, keyed=False, predicts=True, read=SEGMENTS)
key("BOX", (), "The (long, short) sides that images are resized to fit.", SIZE_OR_NONE)
key("MEGAPIXELS", 0.0, "Without BOX, the area that they are resized to.", number(0, 128))
key("SCALE", 1.0, "Then a further factor.", SCALE)
key("WINDOW", (), "The size of a sliding window; empty: the whole image at once.", SIZE_OR_NONE)
key("STRIDE", (), "Of that window; empty: half its size.", SIZE_OR_NONE)
key("TILE", 0, "Without WINDOW, the longest side of equal tiles; 0: one tile.", number(0, 16384))
key("EDGE_RADIUS", 0, "Snap masks to the image's edges within so many pixels.", number(0, 64))
key("FLIP", False, "Average the probabilities with those of the mirror image.")

key = declare("INPUT.SAMPLING")
key("BALANCED", 0.0, "The share of source crops that lie on a class drawn uniformly.", SHARE)
key("RARE.ENABLED", False, "DAFormer's rare class sampling, instead of BALANCED.")
key = declare("INPUT.SAMPLING.RARE", read=TRAINS & given("INPUT.SAMPLING.RARE.ENABLED"))
key("TEMPERATURE", 0.01, "A class of share f has the odds exp((1 - f) / T).", number(1e-6))
key("IMAGE_SHARE", 3000 / (1914 * 1052), "An image must have more of the class than this.", SHARE)
key("IMAGE_PIXELS", 0, "If not 0, that threshold in pixels instead.", number(0))
key("CROP_SHARE", 1500 / 512**2, "A crop should have more of the class than this.", SHARE)

key = declare("SOLVER")
key("MAX_ITER", 40_000, "The number of steps.", number(1))
key("IMS_PER_BATCH", 2, "Source crops a step, over all GPUs; as many of the target.", number(1))
key("MICRO_BATCH", 0, "Accumulate gradients over so many crops at a time; 0: all.", number(0))
key("OPTIMIZER", "AdamW", "The optimiser.", choice("AdamW", "Adam", "SGD"))
key("MOMENTUM", 0.9, "Of SGD.", SHARE, read=TRAINS & uses("SOLVER.OPTIMIZER", "SGD"))
key("BETAS", (0.9, 0.999), "Of Adam.", list_of(number(0, 0.999999), 2), read=_ADAM)
key("BASE_LR", 0.001, "The learning rate.", number(0))
key("BACKBONE_MULTIPLIER", 1.0, "The encoder's rate over BASE_LR.", number(0), read=SEGMENTS)
key("LAYER_DECAY", 1.0, "A block's rate over that of the next.", SHARE, read=_encoder(_VIT))
key("WEIGHT_DECAY", 0.0001, "Outside the normalisation layers.", number(0))
key("WEIGHT_DECAY_NORM", 0.0, "In batch and group norm.", number(0))
key("WEIGHT_DECAY_LAYER_NORM", 0.0, "In layer norm.", number(0))
key("WARMUP_ITERS", 1000, "The steps of the linear warm-up.", number(0))
key("WARMUP_FACTOR", 0.001, "The share of the rate that it starts from.", SHARE)
key("POLY_LR_POWER", 0.9, "The power of the rate's decay to 0.", number(0))
key("CLASS_WEIGHT_POWER", 0.0, "Weigh a class's source loss by its share to minus this.", SHARE)
key("START_SHARE", 0.0, "Average the result with this share of the start.", SHARE, read=_TUNES)
key("EMA.KEEP_TEACHER", False, "The model file holds the teacher instead of the student.")
key("EMA.DECAY", 0.999, "At step t the teacher keeps min(1 - 1 / (t + 1), this).", SHARE, read=_EMA)
key("AMP.ENABLED", True, "Use 16 bits where the device has them.", shared=True, read=ON_DATA)
key = declare("SOLVER", shared=True, keyed=False)
key("CHECKPOINT_PERIOD", 500, "The steps between two checkpoints.", number(1))
key("CHECKPOINT_ACTIVATIONS", False, "Recompute them even before memory runs out.")
key("COMPILE", "auto", "auto: on a GPU, from 5,000 steps.", choice("auto", "always", "never"))

# Detectron2's keys for what is fixed here. A config may state them, if it does so truly.
key = declare(keyed=False, read=ALWAYS)
key("MODEL.SEM_SEG_HEAD.NUM_CLASSES", 0, "0, or the number of classes.", number(0))
for name, value in {
    "VERSION": 2,
    "MODEL.SEM_SEG_HEAD.IGNORE_VALUE": 255,
    "MODEL.SEM_SEG_HEAD.LOSS_WEIGHT": 1.0,
    "INPUT.FORMAT": "RGB",
    "INPUT.MIN_SIZE_TEST": 0,  # a model resizes its own input
    "INPUT.CROP.ENABLED": True,
    "INPUT.CROP.TYPE": "absolute",
    "SOLVER.LR_SCHEDULER_NAME": "WarmupPolyLR",
    "SOLVER.WARMUP_METHOD": "linear",
    "SOLVER.POLY_LR_CONSTANT_ENDING": 0.0,
}.items():
    key(name, value, "It cannot be changed.", choice(value))
