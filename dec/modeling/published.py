"""`dec import`: a DAFormer, HRDA or MIC checkpoint as a model, its network read from its keys."""

import re
from pathlib import Path

from dec.config import Settings, config_from
from dec.errors import DecError
from dec.modeling.backbones.mit import VARIANTS
from dec.modeling.backbones.pretrained import adapt_weights
from dec.modeling.backbones.resnet import BLOCKS_BY_DEPTH
from dec.modeling.base import Model, build_model
from dec.modeling.weights import Renaming, Weights, load_exactly, read_weights, rename

_HEAD_NAMES: Renaming = [
    (r"^decode_head\.scale_attention\.", "attention."),
    (r"^decode_head\.(head\.)?", "head."),
    (r"\.(embed_layers|linear_c)\.(\d)\.proj\.", r".embeddings.\2."),
    (r"\.fuse_layer\.aspp_modules\.", ".branches."),
    (r"\.aspp_modules\.", ".predictor."),
    (r"\.depthwise_conv\.", ".0."),
    (r"\.pointwise_conv\.", ".1."),
    (r"\.fuse_layer\.bottleneck\.", ".bottleneck."),
    (r"\.(fuse_layer|linear_fuse)\.", ".fusion."),
    (r"\.(conv_seg|linear_pred)\.", ".predictor."),
    (r"\.conv\.", "."),
    (r"\.bn\.", ".norm."),
]
# How the authors test on Cityscapes.
_TESTING: Settings = {"INPUT.TEST.BOX": [1024, 512]}
_HRDA_TESTING: Settings = {"INPUT.TEST.BOX": [2048, 1024], "INPUT.TEST.WINDOW": [1024, 1024]}


def import_checkpoint(path: Path, settings: Settings | None = None) -> Model:
    """The student in a published checkpoint. `settings` replace what is read from the file."""
    if not path.is_file():
        raise DecError(f"There is no checkpoint {path}.")
    return import_weights(read_weights(path), settings or {}, str(path))


def import_weights(weights: Weights, settings: Settings, origin: str) -> Model:
    # A UDA checkpoint has the student under "model.", beside its teacher and an ImageNet copy.
    student = _below(weights, "model.") or weights
    backbone = _below(student, "backbone.")
    heads = {name: tensor for name, tensor in student.items() if name.startswith("decode_head.")}
    # A SegFormer head and an HRDA wrapper inherit a classifier that they never use.
    unused = {name.replace("linear_pred", "conv_seg") for name in heads if "linear_pred" in name}
    if any(name.startswith("decode_head.head.") for name in heads):
        unused |= {"decode_head.conv_seg.weight", "decode_head.conv_seg.bias"}
    heads = rename({name: x for name, x in heads.items() if name not in unused}, _HEAD_NAMES)
    try:
        classes, head_settings = _head_settings(heads)
        cfg = config_from(_backbone_settings(backbone) | head_settings | settings)
    except KeyError:
        raise DecError(
            f"{origin} is not a DAFormer, HRDA or MIC checkpoint: it needs a MiT or ResNet V1c "
            "under a DAFormer, SegFormer or DeepLabV2 head."
        ) from None
    model = build_model(cfg)
    if classes != len(model.category.labels):
        raise DecError(f"{origin} has {classes} classes. Name as many in CLASSES.NAMES.")
    backbone = adapt_weights(model.backbone, backbone, origin)
    load_exactly(model, {f"backbone.{name}": x for name, x in backbone.items()} | heads, origin)
    return model.eval()


def _backbone_settings(weights: Weights) -> Settings:
    if "stem.6.weight" in weights:
        depths = {blocks: depth for depth, blocks in BLOCKS_BY_DEPTH.items()}
        return {
            "MODEL.BACKBONE.NAME": "build_resnet_v1c_backbone",
            "MODEL.RESNETS.DEPTH": depths[_blocks_per_stage(weights, "layer")],
            "MODEL.RESNETS.STEM_OUT_CHANNELS": len(weights["stem.6.weight"]),
            "MODEL.RESNETS.WIDTH_PER_GROUP": len(weights["layer1.0.conv1.weight"]),
        }
    widths = tuple(len(weights[f"norm{stage}.weight"]) for stage in range(1, 5))
    shape = widths, _blocks_per_stage(weights, "block")
    named = [{"MODEL.MIT.VARIANT": name} for name, known in VARIANTS.items() if known == shape]
    sizes = named[0] if named else {"MODEL.MIT.WIDTHS": shape[0], "MODEL.MIT.DEPTHS": shape[1]}
    return {"MODEL.BACKBONE.NAME": "build_mit_backbone", **sizes}


def _head_settings(weights: Weights) -> tuple[int, Settings]:
    """The number of classes, and the settings of the head and of HRDA."""
    if "head.predictor.weight" in weights:
        classes, channels = weights["head.predictor.weight"].shape[:2]
        head: Settings = {
            "NAME": "SegFormerHead" if "head.fusion.weight" in weights else "DAFormerHead",
            "IN_FEATURES": ["res2", "res3", "res4", "res5"],
            "EMBED_DIM": len(weights["head.embeddings.0.weight"]),
            "CONVS_DIM": channels,
        }
    else:
        classes = len(weights["head.predictor.0.weight"])
        count = len([name for name in weights if re.fullmatch(r"head\.predictor\.\d\.bias", name)])
        dilations = [6, 12, 18, 24][:count]
        head = {"NAME": "DeepLabV2Head", "IN_FEATURES": ["res5"], "ASPP_DILATIONS": dilations}
    settings = {f"MODEL.SEM_SEG_HEAD.{key}": value for key, value in head.items()}
    if not _below(weights, "attention."):
        return classes, settings | _TESTING
    if "attention.fusion.weight" in weights:
        settings["MODEL.HRDA.ATTENTION_DIM"] = len(weights["attention.fusion.weight"])
    return classes, settings | {"MODEL.META_ARCHITECTURE": "HRDA"} | _HRDA_TESTING


def _blocks_per_stage(weights: Weights, prefix: str) -> tuple[int, ...]:
    stages = (_below(weights, f"{prefix}{stage}.") for stage in range(1, 5))
    return tuple(len({name.split(".")[0] for name in stage}) for stage in stages)


def _below(weights: Weights, prefix: str) -> Weights:
    return {n.removeprefix(prefix): x for n, x in weights.items() if n.startswith(prefix)}
