"""The values that each setting may take, checked as a config is read."""

from collections.abc import Callable
from math import inf, isfinite
from typing import Any

from dec.errors import DecError

Limit = tuple[str, Callable[[Any], bool]]  # in words, and as a test


def _number(low: float, high: float = inf) -> Limit:
    words = f"at least {low:g}" if high == inf else f"from {low:g} to {high:g}"
    return words, lambda x: type(x) in (int, float) and isfinite(x) and low <= x <= high


def _list_of(item: Limit, *lengths: int) -> Limit:
    count = f"{max(lengths)} " if lengths else ""
    return (
        f"a list of {count}values, each {item[0]}",
        lambda x: (not lengths or len(x) in lengths) and all(map(item[1], x)),
    )


def _choice(*options: str) -> Limit:
    return " or ".join(options), lambda x: x in options


_SHARE = _number(0, 1)
_TEXT: Limit = ("a name or a path", lambda x: isinstance(x, str) and bool(x))
_SIDE: Limit = ("a whole number from 16 to 16384", lambda x: type(x) is int and 16 <= x <= 16384)
_SCALE = _number(0.01, 8)
_SCALES: Limit = (f"a list of values, each {_SCALE[0]}", lambda x: x and all(map(_SCALE[1], x)))
_NORM = _choice("BN", "SyncBN", "FrozenBN", "GN")

_LIMITS: dict[str, Limit] = {
    "SEED": _number(0, 2**32),
    "DATASETS.TRAIN": _list_of(_TEXT),
    "DATASETS.TARGET": _list_of(_TEXT),
    "DATASETS.TEST": _list_of(_TEXT),
    "DATASETS.TRAIN_WEIGHTS": _list_of(_number(1e-6)),
    "DATASETS.FRAME_STRIDE": _number(1),
    "DATALOADER.NUM_WORKERS": _number(-1, 256),
    "DATALOADER.CACHE_GB": _number(0),
    "TEST.EVAL_PERIOD": _number(0),
    "MODEL.PIXEL_MEAN": _list_of(_number(0, 255), 3),
    "MODEL.PIXEL_STD": _list_of(_number(1e-6), 3),
    "MODEL.MASK_ENCODING": _choice("scaled", "one-hot"),
    "MODEL.MIT.WIDTHS": _list_of(_number(1, 4096), 0, 4),
    "MODEL.MIT.DEPTHS": _list_of(_number(1, 256), 0, 4),
    "MODEL.MIT.HEADS": _list_of(_number(1, 256), 4),
    "MODEL.MIT.DROP_PATH": _SHARE,
    "MODEL.HRDA.DETAIL_SIZE": _list_of(_SIDE, 2),
    "MODEL.HRDA.DETAIL_WEIGHT": _SHARE,
    "MODEL.RESNETS.DEPTH": ("18, 34, 50, 101 or 152", lambda x: x in (18, 34, 50, 101, 152)),
    "MODEL.RESNETS.NORM": _NORM,
    "MODEL.SEM_SEG_HEAD.NORM": _NORM,
    "MODEL.SEM_SEG_HEAD.CLASSIFIER_STD": _number(0),
    "MODEL.SEM_SEG_HEAD.LOSS_TYPE": _choice("cross_entropy", "hard_pixel_mining"),
    "INPUT.CROP.SIZE": _list_of(_SIDE, 2),
    "INPUT.CROP.SINGLE_CATEGORY_MAX_AREA": _SHARE,
    "INPUT.RANDOM_FLIP": _choice("horizontal", "vertical", "none"),
    "INPUT.SOURCE.BOX": _list_of(_SIDE, 0, 2),
    "INPUT.TARGET.BOX": _list_of(_SIDE, 0, 2),
    "INPUT.TEST.BOX": _list_of(_SIDE, 0, 2),
    "INPUT.SOURCE.SCALES": _SCALES,
    "INPUT.TARGET.SCALES": _SCALES,
    "INPUT.TEST.SCALE": _SCALE,
    "INPUT.TEST.WINDOW": _list_of(_SIDE, 0, 2),
    "INPUT.TEST.STRIDE": _list_of(_SIDE, 0, 2),
    "INPUT.SAMPLING.BALANCED": _SHARE,
    "INPUT.SAMPLING.RARE.TEMPERATURE": _number(1e-6),
    "INPUT.SAMPLING.RARE.IMAGE_SHARE": _SHARE,
    "INPUT.SAMPLING.RARE.IMAGE_PIXELS": _number(0),
    "INPUT.SAMPLING.RARE.CROP_SHARE": _SHARE,
    "SOLVER.OPTIMIZER": _choice("AdamW", "SGD"),
    "SOLVER.COMPILE": _choice("auto", "always", "never"),
    "SOLVER.MICRO_BATCH": _number(0),
    "SOLVER.MAX_ITER": _number(1),
    "SOLVER.IMS_PER_BATCH": _number(1),
    "SOLVER.BASE_LR": _number(0),
    "SOLVER.BACKBONE_MULTIPLIER": _number(0),
    "SOLVER.MOMENTUM": _SHARE,
    "SOLVER.WEIGHT_DECAY": _number(0),
    "SOLVER.WEIGHT_DECAY_NORM": _number(0),
    "SOLVER.WEIGHT_DECAY_LAYER_NORM": _number(0),
    "SOLVER.WARMUP_ITERS": _number(0),
    "SOLVER.WARMUP_FACTOR": _SHARE,
    "SOLVER.POLY_LR_POWER": _number(0),
    "SOLVER.CHECKPOINT_PERIOD": _number(1),
    "SOLVER.CLASS_WEIGHT_POWER": _SHARE,
    "SOLVER.EMA.DECAY": _SHARE,
    "ADAPTATION.METHODS": _list_of(_TEXT),
    "ADAPTATION.CONFIDENCE": _SHARE,
    "ADAPTATION.JITTER_STRENGTH": _number(0, 0.5),
    "ADAPTATION.JITTER_PROBABILITY": _SHARE,
    "ADAPTATION.BLUR_PROBABILITY": _SHARE,
    "ADAPTATION.MARGINS": _list_of(_choice("top", "bottom", "left", "right")),
    "ADAPTATION.MIC.PATCH": _number(1),
    "ADAPTATION.MIC.RATIO": _SHARE,
    "ADAPTATION.MIC.WEIGHT": _number(0),
    "ADAPTATION.FEATURE_DISTANCE.SHARE": _number(0.01, 1),
    "ADAPTATION.FEATURE_DISTANCE.WEIGHT": _number(0),
    "DEC.FUSER_SOURCES": _list_of(_TEXT),
    "DEC.STEP_SCALE": _number(1e-6),
}


def check_limits(key: str, value: Any, where: str) -> None:
    if key in _LIMITS:
        words, allows = _LIMITS[key]
        if not allows(value):
            raise DecError(f"{where} must be {words}, not {value!r}.")
