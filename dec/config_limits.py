"""The values that each setting may take, checked as a config is read."""

from collections.abc import Callable
from math import inf, isfinite
from typing import Any

from dec.errors import DecError
from dec.plugins import loaded_projects

Limit = tuple[str, Callable[[Any], bool]]  # in words, and as a test


def number(low: float, high: float = inf) -> Limit:
    words = f"at least {low:g}" if high == inf else f"from {low:g} to {high:g}"
    return words, lambda x: type(x) in (int, float) and isfinite(x) and low <= x <= high


def list_of(item: Limit, *lengths: int) -> Limit:
    count = f"{max(lengths)} " if lengths else ""
    return (
        f"a list of {count}values, each {item[0]}",
        lambda x: (not lengths or len(x) in lengths) and all(map(item[1], x)),
    )


def choice(*options: str) -> Limit:
    return " or ".join(options), lambda x: x in options


SHARE = number(0, 1)
_TEXT: Limit = ("a name or a path", lambda x: isinstance(x, str) and bool(x))
_SIDE: Limit = ("a whole number from 16 to 16384", lambda x: type(x) is int and 16 <= x <= 16384)
_SCALE = number(0.01, 8)
_SCALES: Limit = (f"a list of values, each {_SCALE[0]}", lambda x: x and all(map(_SCALE[1], x)))
_NORM = choice("BN", "SyncBN", "FrozenBN", "GN")

_LIMITS: dict[str, Limit] = {
    "SEED": number(0, 2**32),
    "PROJECTS": list_of(_TEXT),
    "DATASETS.TRAIN": list_of(_TEXT),
    "DATASETS.TARGET": list_of(_TEXT),
    "DATASETS.TEST": list_of(_TEXT),
    "DATASETS.TRAIN_WEIGHTS": list_of(number(1e-6)),
    "DATASETS.FRAME_STRIDE": number(1),
    "DATALOADER.NUM_WORKERS": number(-1, 256),
    "DATALOADER.CACHE_GB": number(0),
    "TEST.EVAL_PERIOD": number(0),
    "MODEL.PIXEL_MEAN": list_of(number(0, 255), 3),
    "MODEL.PIXEL_STD": list_of(number(1e-6), 3),
    "MODEL.MASK_ENCODING": choice("scaled", "one-hot"),
    "MODEL.PARTS": (
        "a list of three or more mappings",
        lambda x: [*map(type, x)] == [dict] * max(len(x), 3),
    ),
    "MODEL.BRANCH_BLOCKS": number(0),
    "MODEL.BACKBONE.FREEZE_AT": number(0),
    "MODEL.MIT.WIDTHS": list_of(number(1, 4096), 0, 4),
    "MODEL.MIT.DEPTHS": list_of(number(1, 256), 0, 4),
    "MODEL.MIT.HEADS": list_of(number(1, 256), 4),
    "MODEL.MIT.DROP_PATH": SHARE,
    "MODEL.HRDA.DETAIL_SIZE": list_of(_SIDE, 2),
    "MODEL.HRDA.DETAIL_WEIGHT": SHARE,
    "MODEL.RESNETS.DEPTH": ("18, 34, 50, 101 or 152", lambda x: x in (18, 34, 50, 101, 152)),
    "MODEL.RESNETS.NORM": _NORM,
    "MODEL.SEM_SEG_HEAD.NORM": _NORM,
    "MODEL.SEM_SEG_HEAD.CLASSIFIER_STD": number(0),
    "MODEL.SEM_SEG_HEAD.LOSS_TYPE": choice("cross_entropy", "hard_pixel_mining"),
    "MODEL.SEM_SEG_HEAD.CONVS_DIM": number(1, 8192),
    "MODEL.SEM_SEG_HEAD.EMBED_DIM": number(1, 8192),
    "MODEL.SEM_SEG_HEAD.ASPP_CHANNELS": number(1, 8192),
    "MODEL.SEM_SEG_HEAD.DROPOUT": SHARE,
    "INPUT.CROP.SIZE": list_of(_SIDE, 2),
    "INPUT.CROP.SINGLE_CATEGORY_MAX_AREA": SHARE,
    "INPUT.RANDOM_FLIP": choice("horizontal", "vertical", "none"),
    "INPUT.SOURCE.BOX": list_of(_SIDE, 0, 2),
    "INPUT.TARGET.BOX": list_of(_SIDE, 0, 2),
    "INPUT.TEST.BOX": list_of(_SIDE, 0, 2),
    "INPUT.SOURCE.SCALES": _SCALES,
    "INPUT.SOURCE.JITTER": list_of(SHARE, 0, 4),
    "INPUT.SOURCE.JITTER_PROBABILITY": SHARE,
    "INPUT.TARGET.SCALES": _SCALES,
    "INPUT.TEST.SCALE": _SCALE,
    "INPUT.TEST.WINDOW": list_of(_SIDE, 0, 2),
    "INPUT.TEST.STRIDE": list_of(_SIDE, 0, 2),
    "INPUT.SAMPLING.BALANCED": SHARE,
    "INPUT.SAMPLING.RARE.TEMPERATURE": number(1e-6),
    "INPUT.SAMPLING.RARE.IMAGE_SHARE": SHARE,
    "INPUT.SAMPLING.RARE.IMAGE_PIXELS": number(0),
    "INPUT.SAMPLING.RARE.CROP_SHARE": SHARE,
    "SOLVER.OPTIMIZER": choice("AdamW", "Adam", "SGD"),
    "SOLVER.BETAS": list_of(number(0, 0.999999), 2),
    "SOLVER.COMPILE": choice("auto", "always", "never"),
    "SOLVER.MICRO_BATCH": number(0),
    "SOLVER.MAX_ITER": number(1),
    "SOLVER.IMS_PER_BATCH": number(1),
    "SOLVER.BASE_LR": number(0),
    "SOLVER.BACKBONE_MULTIPLIER": number(0),
    "SOLVER.LAYER_DECAY": SHARE,
    "SOLVER.MOMENTUM": SHARE,
    "SOLVER.WEIGHT_DECAY": number(0),
    "SOLVER.WEIGHT_DECAY_NORM": number(0),
    "SOLVER.WEIGHT_DECAY_LAYER_NORM": number(0),
    "SOLVER.WARMUP_ITERS": number(0),
    "SOLVER.WARMUP_FACTOR": SHARE,
    "SOLVER.POLY_LR_POWER": number(0),
    "SOLVER.CHECKPOINT_PERIOD": number(1),
    "SOLVER.CLASS_WEIGHT_POWER": SHARE,
    "SOLVER.EMA.DECAY": SHARE,
    "ADAPTATION.METHODS": list_of(_TEXT),
    "ADAPTATION.CONFIDENCE": SHARE,
    "ADAPTATION.JITTER_STRENGTH": number(0, 0.5),
    "ADAPTATION.JITTER_PROBABILITY": SHARE,
    "ADAPTATION.BLUR_PROBABILITY": SHARE,
    "ADAPTATION.MARGINS": list_of(choice("top", "bottom", "left", "right")),
    "ADAPTATION.MIC.PATCH": number(1),
    "ADAPTATION.MIC.RATIO": SHARE,
    "ADAPTATION.MIC.WEIGHT": number(0),
    "ADAPTATION.FEATURE_DISTANCE.SHARE": number(0.01, 1),
    "ADAPTATION.FEATURE_DISTANCE.WEIGHT": number(0),
    "DEC.FUSER_SOURCES": list_of(_TEXT),
    "DEC.STEP_SCALE": number(1e-6),
}


def check_limits(key: str, value: Any, where: str) -> None:
    for limits in [_LIMITS, *(project.LIMITS for project in loaded_projects.values())]:
        words, allows = limits.get(key, ("", None))
        if allows and not allows(value):
            raise DecError(f"{where} must be {words}, not {value!r}.")
