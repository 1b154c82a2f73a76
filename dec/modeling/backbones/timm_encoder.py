"""Any timm encoder as a Detectron2 backbone."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor

from dec.errors import DecError, suggest
from dec.modeling.base import bilinear
from dec.modeling.weights import Weights

FEATURES = ("res2", "res3", "res4", "res5")
# What transformers need in order to take any input size. Each family knows some of these.
_LIKE_VIT, _LIKE_SWIN = (
    {"dynamic_img_size": True},
    {"strict_img_size": False},
)
_ANY_SIZE: list[dict[str, Any]] = [_LIKE_VIT | _LIKE_SWIN, _LIKE_VIT, _LIKE_SWIN]


class TimmBackbone(Backbone):
    """The encoder's last four feature maps, named as a ResNet's so that heads need no change."""

    def __init__(self, name: str, in_channels: int = 3) -> None:
        super().__init__()
        import timm  # slow to import, and most models do without

        check_timm_name(name)
        self.name = name
        self.encoder = _feature_extractor(name, in_chans=in_channels)
        if len(self.encoder.feature_info.channels()) < 4 <= len(self.encoder.feature_info):
            last_four = list(range(len(self.encoder.feature_info)))[-4:]
            self.encoder = _feature_extractor(name, in_chans=in_channels, out_indices=last_four)
        info = self.encoder.feature_info
        self._out_feature_channels = _named(info.channels())
        self._out_feature_strides = _named(info.reduction())
        self._out_features = list(self._out_feature_channels)
        patches = (x for x in self.encoder.modules() if isinstance(x, timm.layers.PatchEmbed))
        self._patch = next((max(embedding.patch_size) for embedding in patches), 1)
        self._channels_last = str(getattr(self.encoder, "output_fmt", "")).endswith("NHWC")

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """N x C x h x w maps of N x 3 x H x W normalised images."""
        whole_patches = [-(-side // self._patch) * self._patch for side in images.shape[-2:]]
        maps = self.encoder(bilinear(images, whole_patches))
        return _named([x.permute(0, 3, 1, 2) if self._channels_last else x for x in maps])

    def set_grad_checkpointing(self, enable: bool = True) -> None:
        getattr(self.encoder, "model", self.encoder).set_grad_checkpointing(enable)

    def adapt_weights(self, weights: Weights) -> Weights:
        """Pick this module's weights from those of timm's whole model."""
        whole = whole_model_weights(self.name, weights)
        # Feature extractors wrap the model and flatten its sequences: stages.0 becomes stages_0.
        theirs = {name.replace("_", "."): tensor for name, tensor in whole.items()}
        plain = {
            name: name.removeprefix("encoder.").removeprefix("model.").replace("_", ".")
            for name in self.state_dict()
        }
        return {name: theirs[key] for name, key in plain.items() if key in theirs}


@BACKBONE_REGISTRY.register()
def build_timm_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> TimmBackbone:
    return TimmBackbone(cfg.MODEL.TIMM.NAME, input_shape.channels)


def pretrained_normalization(settings: Mapping[str, Any]) -> dict[str, list[float]]:
    """MODEL.PIXEL_MEAN and PIXEL_STD, if the encoder has weights of timm's that were trained so."""
    owner, _, name = settings.get("MODEL.BACKBONE.WEIGHTS", "").partition("/")
    if owner != "timm" or not settings.get("MODEL.TIMM.NAME"):
        return {}
    import timm

    if name not in timm.list_pretrained():
        return {}
    known: Any = timm.get_pretrained_cfg(name)
    values = {"MODEL.PIXEL_MEAN": known.mean, "MODEL.PIXEL_STD": known.std}
    return {key: [round(255 * x, 4) for x in channels] for key, channels in values.items()}


def check_timm_name(name: str) -> None:
    """This also refuses "hf-hub:" names, by which a model file could start a download."""
    import timm

    if not timm.is_model(name):
        hint = suggest(name, timm.list_models())
        raise DecError(f"MODEL.TIMM.NAME: timm has no model '{name}'.{hint}")


def whole_model_weights(name: str, weights: Weights) -> Weights:
    """The state of timm's model of this name, once timm has converted and loaded the weights."""
    import timm

    # timm loads strictly only into a whole model with its own classifier, so it gets one.
    whole: Any = timm.create_model(name)
    layers = whole.pretrained_cfg.get("classifier") or ()
    classifier = tuple(f"{x}." for x in ([layers] if isinstance(layers, str) else layers))
    weights = {key: x for key, x in weights.items() if not key.startswith(classifier)}
    weights |= {key: x for key, x in whole.state_dict().items() if key.startswith(classifier)}
    overlay = {"state_dict": weights, "label_offset": 0}
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay).state_dict()
    except (RuntimeError, KeyError) as error:
        raise DecError(" ".join(str(error).split())[:300]) from None


def _feature_extractor(name: str, **options: Any) -> Any:
    import timm

    try:
        for any_size in _ANY_SIZE:
            with suppress(TypeError):
                return timm.create_model(name, features_only=True, **options, **any_size)
        return timm.create_model(name, features_only=True, **options)
    except RuntimeError as error:
        raise DecError(f"MODEL.TIMM.NAME: '{name}' gives no feature maps: {error}") from None


def _named(values: list[Any]) -> dict[str, Any]:
    values = values[-4:]
    return dict(zip(FEATURES[-len(values) :], values, strict=True))
