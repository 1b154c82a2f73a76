"""ResNet V1c from Detectron2's parts, and other libraries' names for a ResNet's weights."""

from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, ResNet
from detectron2.modeling.backbone.resnet import BottleneckBlock
from detectron2.projects.deeplab.resnet import DeepLabStem

from dec.errors import DecError
from dec.modeling.weights import Renaming, Weights, rename

BLOCKS_BY_DEPTH: dict[int, tuple[int, ...]] = {
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
# From torchvision, timm and MMSegmentation.
_TO_DETECTRON2: Renaming = [
    (r"^backbone\.", ""),
    (r"^(conv1|bn1)\.", r"stem.\1."),
    (r"^stem\.([036])\.", lambda match: f"stem.conv{int(match[1]) // 3 + 1}."),
    (r"^stem\.([147])\.", lambda match: f"stem.bn{int(match[1]) // 3 + 1}."),
    (r"^layer(\d)\.", lambda match: f"res{int(match[1]) + 1}."),
    (r"\.bn(\d)\.", r".conv\1.norm."),
    (r"\.downsample\.0\.", ".shortcut."),
    (r"\.downsample\.1\.", ".shortcut.norm."),
]
_CLASSIFIERS = ("fc.", "head.", "linear.", "stem.fc.")


def resnet_v1c(
    depth: int = 101, stem_channels: int = 64, width: int = 64, in_channels: int = 3
) -> ResNet:
    """DeepLabV2's encoder: a stem of three 3x3 convolutions, and output stride 8."""
    if depth not in BLOCKS_BY_DEPTH:
        raise DecError(f"ResNet V1c has the depths 50, 101 and 152, not {depth}.")
    stages, channels = [], stem_channels
    for count, stride, dilation in zip(
        BLOCKS_BY_DEPTH[depth], (1, 2, 1, 1), (1, 1, 2, 4), strict=True
    ):
        stages.append(
            ResNet.make_stage(
                BottleneckBlock,
                count,
                in_channels=channels,
                out_channels=4 * width,
                bottleneck_channels=width,
                stride_per_block=[stride] + [1] * (count - 1),
                dilation_per_block=[max(dilation // 2, 1)] + [dilation] * (count - 1),
                norm="BN",
            )
        )
        channels, width = 4 * width, 2 * width
    stem = DeepLabStem(in_channels, stem_channels, norm="BN")
    return ResNet(stem, stages, out_features=["res2", "res3", "res4", "res5"])


@BACKBONE_REGISTRY.register()
def build_resnet_v1c_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> ResNet:
    resnets = cfg.MODEL.RESNETS
    return resnet_v1c(
        resnets.DEPTH, resnets.STEM_OUT_CHANNELS, resnets.WIDTH_PER_GROUP, input_shape.channels
    ).freeze(cfg.MODEL.BACKBONE.FREEZE_AT)


def adapt_resnet_weights(resnet: ResNet, weights: Weights) -> Weights:
    """Rename weights for a Detectron2 ResNet, and drop the classifier and the stages it lacks."""
    if "layer1.0.conv1.weight" in weights and any(
        isinstance(block, BottleneckBlock) and block.conv1.stride != (1, 1)
        for block in resnet.modules()
    ):
        raise DecError("they were trained with MODEL.RESNETS.STRIDE_IN_1X1 False.")
    unbuilt = [f"res{stage}." for stage in range(2, 6) if f"res{stage}" not in resnet.stage_names]
    renamed = rename(weights, _TO_DETECTRON2)
    return {n: x for n, x in renamed.items() if not n.startswith((*_CLASSIFIERS, *unbuilt))}
