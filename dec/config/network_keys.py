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
    "DEC.WARM_START, MODEL.WEIGHTS or `dec correct`",
    lambda x: x["STAGE.START_FROM"] or x["MODEL.WEIGHTS"],
)
_EMA = HAS_TEACHER | TRAINS & given("SOLVER.EMA.KEEP_TEACHER")


def _encoder(*names: str) -> Condition:
    return SEGMENTS & uses(ENCODER, *names)


def _head(*names: str) -> Condition:
    return SEGMENTS & uses(HEAD, *names)


key = declare("MODEL", stored=True)
key(
    "META_ARCHITECTURE",
    "Segmenter",
    "The kind of model, such as Segmenter, HRDA or SharedDEC.",
    read=_MAKES_A_MODEL,
)
key("CATEGORY", [], "The classes of a category model. If empty, the model is undivided.")
key("WEIGHTS", "", "A model file to start from, or to score.", stored=False, path="model")
key(
    "MASK_ENCODING",
    "scaled",
    "How the category masks are encoded for the ensemble model.",
    choice("scaled", "one-hot"),
    read=_ENSEMBLE,
)
key(
    "FULL_SIZE_PATH",
    False,
    "The ensemble model learns to correct a full-size lookup of one-hot masks.",
    read=_ENSEMBLE,
)
key(
    "BRANCH_BLOCKS",
    0,
    "How many of a ViT's last blocks each category has its own copy of.",
    number(0),
    read=_SHARED,
)
key = declare("MODEL", stored=True, read=SEGMENTS & ON_IMAGES)
key(
    "PIXEL_MEAN",
    [123.675, 116.28, 103.53],
    "The means of R, G and B, which normalise the input.",
    list_of(number(0, 255), 3),
)
key(
    "PIXEL_STD",
    [58.395, 57.12, 57.375],
    "The standard deviations of R, G and B, which normalise the input.",
    list_of(number(1e-6), 3),
)
key = declare("MODEL", stored=True, read=NEVER)  # training fills these in
key("SOURCE_CLASSES", [], "The classes that the sources hold. Training fills this in.")
key(
    "VALUE_RANGE",
    [],
    "The values of black and white in images of more than 8 bits.",
    RANGE,
    predicts=True,
)
key(
    "PARTS",
    [],
    "In a DEC model, the settings of each category model and then of the fuser.",
    _PARTS,
)

key = declare("MODEL.BACKBONE", stored=True, read=SEGMENTS)
key("NAME", "build_resnet_backbone", "The encoder, by its name in Detectron2's BACKBONE_REGISTRY.")
key(
    "WEIGHTS",
    "",
    "The encoder's pretrained weights: a Hugging Face name, a file or a URL. If empty, the "
    "weights start at random.",
    stored=False,
    path="weights",
)
key("FREEZE_NORM", False, "Keep the encoder's batch norm as it was pretrained.")
key(
    "FREEZE_AT",
    0,
    "How many first stages of a ResNet, or blocks of a ViT, are frozen.",
    number(0),
    read=_FREEZES,
)

key = declare("MODEL.TIMM", stored=True)
key("NAME", "", "The encoder's name in timm.", read=_encoder(_VIT, "build_timm_backbone"))
key(
    "MASK_TOKEN",
    False,
    "Replace the patches that MIC hides with the encoder's mask token.",
    read=_encoder(_VIT),
)

key = declare("MODEL.MIT", stored=True, read=_encoder("build_mit_backbone"))
key("VARIANT", "b5", "The size of the MiT encoder, from b0 to b5.")
key(
    "WIDTHS",
    [],
    "The widths of the encoder's four stages. If empty, those of the variant.",
    list_of(number(1, 4096), 0, 4),
)
key(
    "DEPTHS",
    [],
    "The blocks in each of the encoder's four stages. If empty, those of the variant.",
    list_of(number(1, 256), 0, 4),
)
key(
    "HEADS",
    [1, 2, 5, 8],
    "The attention heads in each of the four stages.",
    list_of(number(1, 256), 4),
)
key(
    "DROP_PATH",
    0.1,
    "The drop-path rate of the last block. It rises linearly from 0 at the first.",
    SHARE,
)

key = declare("MODEL.RESNETS", stored=True, read=_encoder(*_RESNETS, *_FPNS, _V1C))
key("DEPTH", 50, "The number of layers.", choice(18, 34, 50, 101, 152))
key("STEM_OUT_CHANNELS", 64, "The width of the stem.", _WIDTH)
key("WIDTH_PER_GROUP", 64, "The width of the first bottleneck, for each group.", _WIDTH)
key = declare("MODEL.RESNETS", stored=True, read=_encoder(*_RESNETS, *_FPNS))
key("NORM", "BN", "The normalisation layers.", _NORM)
key(
    "OUT_FEATURES",
    ["res2", "res3", "res4", "res5"],
    "The feature maps to output. Stages after the last of them are not built.",
)
key("NUM_GROUPS", 1, "The groups of each 3x3 convolution. Above 1, it is a ResNeXt.", _WIDTH)
key("RES2_OUT_CHANNELS", 256, "The width of res2. Use 64 at the depths 18 and 34.", _WIDTH)
key("RES5_DILATION", 1, "The dilation of res5. Above 1, it replaces the stride.")
key(
    "STRIDE_IN_1X1",
    False,
    "Put a bottleneck's stride in its 1x1 convolution. Use False for the weights of timm "
    "and torchvision.",
)
key("DEFORM_ON_PER_STAGE", [False] * 4, "Which stages have deformable convolutions.")
key("DEFORM_MODULATED", False, "Use modulated deformable convolutions (version 2).")
key("DEFORM_NUM_GROUPS", 1, "The groups of the deformable convolutions.")
key = declare("MODEL.RESNETS", stored=True, read=_encoder("build_resnet_deeplab_backbone"))
key(
    "STEM_TYPE",
    "deeplab",
    "The stem: three 3x3 convolutions (deeplab), or one 7x7 (basic).",
    choice("deeplab", "basic"),
)
key("RES4_DILATION", 1, "The dilation of res4. Above 1, it replaces the stride.")
key("RES5_MULTI_GRID", [1, 2, 4], "Factors on the dilation of each block of res5.")

key = declare("MODEL.FPN", stored=True, read=_encoder(*_FPNS))
key("IN_FEATURES", [], "The ResNet's feature maps that the pyramid is built on.")
key("OUT_CHANNELS", 256, "The width of each level.", _WIDTH)
key("NORM", "", "The normalisation layers. If empty, there are none.")
key("FUSE_TYPE", "sum", "How two levels are joined.", choice("sum", "avg"))

key = declare("MODEL.SEM_SEG_HEAD", stored=True, read=SEGMENTS)
key("NAME", _DEEPLAB, "The head, by its name in Detectron2's SEM_SEG_HEADS_REGISTRY.")
key("IN_FEATURES", ["res2", "res5"], "The encoder's feature maps that the head reads.")
key(
    "CLASSIFIER_STD",
    0.0,
    "The standard deviation of the classifier's initial weights. At 0, the head chooses.",
    number(0),
)
key(
    "LOSS_TYPE",
    "cross_entropy",
    "The loss: cross-entropy over all pixels, or over the hardest 20 %.",
    _LOSS,
)
key("CONVS_DIM", 256, "The head's width.", _WIDTH, read=_head(*_NORMED, "VFMHead"))
key(
    "NORM",
    "BN",
    "The head's normalisation layers. BN is synchronised across GPUs, as SyncBN is.",
    _NORM,
    read=_HRDA | _head(*_NORMED),
)
key("EMBED_DIM", 256, "The width of each feature map's embedding.", _WIDTH, read=_head(*_EMBEDDING))
key(
    "DROPOUT",
    0.1,
    "The rate of channel dropout before the classifier.",
    SHARE,
    read=_HRDA | _head(*_EMBEDDING),
)
key("ASPP_DILATIONS", [6, 12, 18], "The dilations of the ASPP's branches.", read=_head(*_DILATED))
key("COMMON_STRIDE", 4, "The stride of the logits.", read=_head(_DEEPLAB, "SemSegFPNHead"))
key = declare("MODEL.SEM_SEG_HEAD", stored=True, read=_head(_DEEPLAB))
key("ASPP_CHANNELS", 256, "The width of the ASPP's branches.", _WIDTH)
key("ASPP_DROPOUT", 0.1, "The dropout rate after the ASPP.", SHARE)
key("PROJECT_FEATURES", ["res2"], "The finer feature maps that the decoder joins.")
key("PROJECT_CHANNELS", [48], "The widths that PROJECT_FEATURES are projected to.")
key(
    "USE_DEPTHWISE_SEPARABLE_CONV",
    False,
    "Use depthwise separable convolutions in the ASPP and the decoder.",
)

key = declare("MODEL.HRDA", stored=True, read=_HRDA)
key(
    "DETAIL_SIZE",
    (512, 512),
    "The size of the high-resolution detail crop. Prediction slides it by half its size.",
    SIZE,
)
key(
    "DETAIL_WEIGHT",
    0.1,
    "The detail crop's share of the loss. The fused prediction has the rest.",
    SHARE,
)
key("ATTENTION_DIM", 256, "The width of the scale attention.", _WIDTH)

key = declare("INPUT")
key("CROP.SIZE", (512, 512), "The size of training crops. Smaller images are padded.", SIZE)
key(
    "CROP.SINGLE_CATEGORY_MAX_AREA",
    1.0,
    "Prefer crops in which no class fills more than this share.",
    SHARE,
)
key(
    "RANDOM_FLIP",
    "horizontal",
    "How half of the crops are flipped.",
    choice("horizontal", "vertical", "none"),
)
_SEES_TARGET = ADAPTS | TRAINS & given("DATASETS.LABELLED")
for key in (declare("INPUT.SOURCE"), declare("INPUT.TARGET", read=_SEES_TARGET)):
    key(
        "BOX",
        (),
        "The long and short sides of the box that images are resized to fit.",
        SIZE_OR_NONE,
    )
    key("MEGAPIXELS", 0.0, "Without BOX, the area that images are resized to.", number(0, 128))
    key(
        "SCALES",
        (1.0,),
        "A random factor on that size: log-uniform between two values, or else one of those "
        "listed.",
        SCALES,
    )
key = declare("INPUT.SOURCE", read=ON_IMAGES)
key(
    "LAB", False, "Give each source image the CIELAB means and deviations of a random target image."
)
key(
    "JITTER",
    (),
    "The most that colour jitter changes brightness, contrast, saturation and hue.",
    list_of(SHARE, 0, 4),
)
key(
    "JITTER_PROBABILITY",
    0.9,
    "The probability that an image gets colour jitter.",
    SHARE,
    read=ON_IMAGES & given("INPUT.SOURCE.JITTER"),
)
key("SOLID_CLASSES", [], "See-through classes, such as fence, whose labels get their gaps filled.")
key = declare("INPUT.SOURCE", read=ON_IMAGES & given("INPUT.SOURCE.SOLID_CLASSES"))
key(
    "GAP_RADIUS",
    6,
    "Half the width of the gaps that SOLID_CLASSES fills, in pixels of the crop.",
    number(1, 64),
)

key = declare("INPUT.TEST", stored=True, keyed=False, predicts=True, read=SEGMENTS)
key("BOX", (), "The long and short sides of the box that images are resized to fit.", SIZE_OR_NONE)
key("MEGAPIXELS", 0.0, "Without BOX, the area that images are resized to.", number(0, 128))
key("SCALE", 1.0, "A factor on the size that BOX or MEGAPIXELS gives.", SCALE)
key("WINDOW", (), "The size of a sliding window. If empty, no window slides.", SIZE_OR_NONE)
key("STRIDE", (), "The stride of the sliding window. If empty, half its size.", SIZE_OR_NONE)
key(
    "TILE",
    0,
    "Without WINDOW, predict in equal tiles with at most this side. 0 means one tile.",
    number(0, 16384),
)
key(
    "EDGE_RADIUS",
    0,
    "Move the masks' borders onto image edges within this many pixels.",
    number(0, 64),
)
key("FLIP", False, "Average the probabilities with those of the mirror image.")

key = declare("INPUT.SAMPLING")
key(
    "BALANCED",
    0.0,
    "The share of source crops that are placed on a class, with all classes equally likely.",
    SHARE,
)
key("RARE.ENABLED", False, "Use DAFormer's rare class sampling instead of BALANCED.")
key = declare("INPUT.SAMPLING.RARE", read=TRAINS & given("INPUT.SAMPLING.RARE.ENABLED"))
key(
    "TEMPERATURE",
    0.01,
    "The temperature T. A class with a share f of the pixels is drawn in proportion to "
    "exp((1 - f) / T).",
    number(1e-6),
)
key(
    "IMAGE_SHARE",
    3000 / (1914 * 1052),
    "An image is drawn for a class only if the class fills more than this share of it.",
    SHARE,
)
key("IMAGE_PIXELS", 0, "If not 0, a number of pixels that replaces IMAGE_SHARE.", number(0))
key(
    "CROP_SHARE",
    1500 / 512**2,
    "Prefer crops in which the drawn class fills more than this share.",
    SHARE,
)

key = declare("SOLVER")
key("MAX_ITER", 40_000, "The number of steps.", number(1))
key(
    "IMS_PER_BATCH",
    2,
    "The source crops in a step, over all GPUs. Adaptation adds as many target crops.",
    number(1),
)
key(
    "MICRO_BATCH",
    0,
    "Accumulate gradients over this many crops at a time. 0 means the whole batch.",
    number(0),
)
key("OPTIMIZER", "AdamW", "The optimiser.", choice("AdamW", "Adam", "SGD"))
key("MOMENTUM", 0.9, "SGD's momentum.", SHARE, read=TRAINS & uses("SOLVER.OPTIMIZER", "SGD"))
key("BETAS", (0.9, 0.999), "Adam's betas.", list_of(number(0, 0.999999), 2), read=_ADAM)
key("BASE_LR", 0.001, "The learning rate.", number(0))
key(
    "BACKBONE_MULTIPLIER",
    1.0,
    "The encoder's learning rate, as a multiple of BASE_LR.",
    number(0),
    read=SEGMENTS,
)
key(
    "LAYER_DECAY",
    1.0,
    "Each ViT block's learning rate, as a multiple of the next block's.",
    SHARE,
    read=_encoder(_VIT),
)
key("WEIGHT_DECAY", 0.0001, "The weight decay outside the normalisation layers.", number(0))
key("WEIGHT_DECAY_NORM", 0.0, "The weight decay in batch and group norm.", number(0))
key("WEIGHT_DECAY_LAYER_NORM", 0.0, "The weight decay in layer norm.", number(0))
key("WARMUP_ITERS", 1000, "The steps of the linear warm-up.", number(0))
key("WARMUP_FACTOR", 0.001, "The share of the learning rate that the warm-up starts from.", SHARE)
key("POLY_LR_POWER", 0.9, "The power of the learning rate's polynomial decay to 0.", number(0))
key(
    "CLASS_WEIGHT_POWER",
    0.0,
    "Weight each class's source loss by its share of the pixels, raised to minus this power.",
    SHARE,
)
key(
    "START_SHARE",
    0.0,
    "Average the final weights with the initial ones, which get this share.",
    SHARE,
    read=_TUNES,
)
key("EMA.KEEP_TEACHER", False, "Save the teacher in the model file, instead of the student.")
key(
    "EMA.DECAY",
    0.999,
    "The decay of the teacher's moving average. At step t it is min(1 - 1 / (t + 1), this value).",
    SHARE,
    read=_EMA,
)
key(
    "AMP.ENABLED",
    True,
    "Use mixed precision where the device supports it.",
    shared=True,
    read=ON_DATA,
)
key = declare("SOLVER", shared=True, keyed=False)
key("CHECKPOINT_PERIOD", 500, "The steps between two checkpoints.", number(1))
key(
    "CHECKPOINT_ACTIVATIONS",
    False,
    "Always recompute activations in the backward pass, and not only once memory has run out.",
)
key(
    "COMPILE",
    "auto",
    "When to use torch.compile. auto does so on a GPU, for 5,000 steps or more.",
    choice("auto", "always", "never"),
)

# Detectron2's keys for what is fixed here. A config may state them, if it does so truly.
key = declare(keyed=False, read=ALWAYS)
key(
    "MODEL.SEM_SEG_HEAD.NUM_CLASSES",
    0,
    "It may be 0 or the number of classes. CLASSES.NAMES sets the classes.",
    number(0),
)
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
    key(name, value, "A setting of Detectron2's that is fixed in DEC.", choice(value))
