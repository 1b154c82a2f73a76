"""ImageNet weights for an encoder."""

import re

from detectron2.modeling.backbone.resnet import BottleneckBlock, ResNet
from torch import nn

from dec.errors import DecError
from dec.modeling.weights import Weights, fetch_weights, load_exactly, read_weights

_TORCHVISION_TO_DETECTRON2 = [
    (r"^(conv1|bn1)\.", r"stem.\1."),
    (r"^layer(\d)\.", lambda match: f"res{int(match[1]) + 1}."),
    (r"\.bn(\d)\.", r".conv\1.norm."),
    (r"\.downsample\.0\.", ".shortcut."),
    (r"\.downsample\.1\.", ".shortcut.norm."),
]
_RESNET_CLASSIFIERS = ("fc.", "linear.", "stem.fc.")


def load_pretrained(backbone: nn.Module, name: str) -> None:
    """Load MODEL.BACKBONE.WEIGHTS. A backbone may translate them in `adapt_weights(weights)`."""
    weights = read_weights(fetch_weights(name))
    try:
        if isinstance(backbone, ResNet):
            weights = _for_resnet(backbone, weights)
        elif hasattr(backbone, "adapt_weights"):
            weights = backbone.adapt_weights(weights)
    except DecError as error:
        raise DecError(f"The weights in {name} do not fit the model: {error}") from None
    load_exactly(backbone, weights, name)


def _for_resnet(resnet: ResNet, weights: Weights) -> Weights:
    """Take Detectron2's names, or those of torchvision and timm."""
    if "layer1.0.conv1.weight" in weights and any(
        isinstance(block, BottleneckBlock) and block.conv1.stride != (1, 1)
        for block in resnet.modules()
    ):
        raise DecError("they were trained with MODEL.RESNETS.STRIDE_IN_1X1 False.")
    unbuilt = [f"res{stage}." for stage in range(2, 6) if f"res{stage}" not in resnet.stage_names]
    renamed = {}
    for name, tensor in weights.items():
        name = name.removeprefix("backbone.")
        for pattern, replacement in _TORCHVISION_TO_DETECTRON2:
            name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
        if not name.startswith((*_RESNET_CLASSIFIERS, *unbuilt)):
            renamed[name] = tensor
    return renamed
