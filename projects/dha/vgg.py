"""VGG-16 as DeepLabV2 uses it."""

from itertools import pairwise

from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn

_STAGES = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]  # width and convolutions


class VGG16(Backbone):
    """At stride 8: no fourth or fifth pooling, a dilated fifth stage, and two new convolutions.

    `features` is numbered as in timm's and torchvision's weights.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features, inputs = nn.Sequential(), 3
        for stage, (width, count) in enumerate(_STAGES, start=1):
            self.features += _convolutions([inputs, *[width] * count], 2 if stage == 5 else 1)
            self.features.append(nn.MaxPool2d(2) if stage <= 3 else nn.Identity())
            inputs = width
        self.top = _convolutions([512, 1024, 1024], dilation=4)
        self._out_features = ["res5"]
        self._out_feature_channels, self._out_feature_strides = {"res5": 1024}, {"res5": 8}

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"res5": self.top(self.features(images))}

    def relu1_2(self, images: Tensor) -> Tensor:
        """N x 64 x H x W maps of N x 3 x H x W normalised images."""
        return self.features[:4](images)

    def adapt_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        pretrained = {name: x for name, x in weights.items() if name.startswith("features.")}
        return pretrained | self.top.state_dict(prefix="top.")


@BACKBONE_REGISTRY.register()
def build_vgg16_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> VGG16:
    return VGG16()


def _convolutions(widths: list[int], dilation: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        conv = nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)
        nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        layers.extend([conv, nn.ReLU(inplace=True)])
    return layers
