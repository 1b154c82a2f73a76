"""MiT, SegFormer's encoder (Xie et al., 2021): timm's PVTv2 with other widths and depths."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn

from dec.errors import one_of
from dec.modeling.backbones.mit_stage import run_stage
from dec.modeling.base import bilinear
from dec.modeling.weights import Renaming, Weights, rename
from dec.utils.sizes import larger

_SMALLEST_SIDE = 32
_WIDE = (64, 128, 320, 512)
VARIANTS = {  # widths and depths
    "b0": ((32, 64, 160, 256), (2, 2, 2, 2)),
    "b1": (_WIDE, (2, 2, 2, 2)),
    "b2": (_WIDE, (3, 4, 6, 3)),
    "b3": (_WIDE, (3, 4, 18, 3)),
    "b4": (_WIDE, (3, 8, 27, 3)),
    "b5": (_WIDE, (3, 6, 40, 3)),
}
_HUGGING_FACE_TO_ORIGINAL: Renaming = [
    (r"^(segformer\.)?encoder\.", ""),
    (r"^patch_embeddings\.(\d)", lambda match: f"patch_embed{int(match[1]) + 1}"),
    (r"^block\.(\d)", lambda match: f"block{int(match[1]) + 1}"),
    (r"^layer_norm\.(\d)", lambda match: f"norm{int(match[1]) + 1}"),
    (r"layer_norm_?", "norm"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.self\.query", "attn.q"),
    (r"attention\.self", "attn"),
    (r"mlp\.dense", "mlp.fc"),
    (r"^classifier\.", "head."),
]
_ORIGINAL_TO_TIMM: Renaming = [
    (r"^patch_embed1\.", "patch_embed."),
    (r"^patch_embed(\d)", lambda match: f"stages.{int(match[1]) - 1}.downsample"),
    (r"^block(\d)", lambda match: f"stages.{int(match[1]) - 1}.blocks"),
    (r"^norm(\d)", lambda match: f"stages.{int(match[1]) - 1}.norm"),
    (r"dwconv\.dwconv", "dwconv"),
]


class MiT(Backbone):
    """Four stages of a transformer, at strides 4, 8, 16 and 32."""

    stages: Any

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        heads: Sequence[int] = (1, 2, 5, 8),
        drop_path: float = 0.1,
        in_channels: int = 3,
    ) -> None:
        super().__init__()
        from timm.models.pvt_v2 import PyramidVisionTransformerV2  # timm is slow to import

        whole = PyramidVisionTransformerV2(
            in_chans=in_channels,
            num_classes=0,
            embed_dims=tuple(widths),
            depths=tuple(depths),
            num_heads=tuple(heads),
            mlp_ratios=(4, 4, 4, 4),
            drop_path_rate=drop_path,
            norm_layer=partial(nn.LayerNorm, eps=1e-6),  # type: ignore[arg-type]
        )
        self.patch_embed, self.stages = whole.patch_embed, whole.stages
        self._checkpoints = False
        self._out_features = ["res2", "res3", "res4", "res5"]
        self._out_feature_channels = dict(zip(self._out_features, widths, strict=True))
        self._out_feature_strides = dict(zip(self._out_features, (4, 8, 16, 32), strict=True))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """N x C x h x w maps of N x 3 x H x W normalised images."""
        # Attention shrinks the first stage eightfold, which needs an input this large.
        images = bilinear(images, [larger(side, _SMALLEST_SIDE) for side in images.shape[-2:]])
        maps, features = images, {}
        for name, stage in zip(self._out_features, self.stages, strict=True):
            embedded = (stage.downsample or self.patch_embed)(maps)
            maps = features[name] = run_stage(stage, embedded, self._checkpoints)
        return features

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        self._checkpoints = enable

    def adapt_weights(self, weights: Weights) -> Weights:
        """Take the names of the original files, or those of Hugging Face's."""
        weights = rename(weights, _HUGGING_FACE_TO_ORIGINAL)
        for name in [name for name in weights if ".attn.key." in name]:
            if (value := name.replace(".key.", ".value.")) in weights:
                pair = [weights.pop(name), weights.pop(value)]
                weights[name.replace(".key.", ".kv.")] = torch.cat(pair)
        weights = rename(weights, _ORIGINAL_TO_TIMM)
        return {name: tensor for name, tensor in weights.items() if not name.startswith("head.")}


@BACKBONE_REGISTRY.register()
def build_mit_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> MiT:
    mit = cfg.MODEL.MIT
    widths, depths = VARIANTS[one_of(mit.VARIANT.lower(), VARIANTS, "MODEL.MIT.VARIANT")]
    return MiT(
        mit.WIDTHS or widths, mit.DEPTHS or depths, mit.HEADS, mit.DROP_PATH, input_shape.channels
    )
