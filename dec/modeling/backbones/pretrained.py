"""Pretrained weights for an encoder."""

from typing import Any

from detectron2.modeling import ResNet
from torch import nn

from dec.errors import DecError
from dec.modeling.backbones.resnet import adapt_resnet_weights
from dec.modeling.weights import Weights, fetch_weights, load_exactly, read_weights


def load_pretrained(backbone: nn.Module, name: str) -> None:
    """Load MODEL.BACKBONE.WEIGHTS."""
    weights = read_weights(fetch_weights(name))
    load_exactly(backbone, adapt_weights(backbone, weights, name), name)


def adapt_weights(backbone: Any, weights: Weights, origin: str) -> Weights:
    """The weights under the backbone's own names, which it may find in `adapt_weights(weights)`."""
    try:
        if isinstance(backbone, ResNet):
            return adapt_resnet_weights(backbone, weights)
        return backbone.adapt_weights(weights) if hasattr(backbone, "adapt_weights") else weights
    except DecError as error:
        raise DecError(f"The weights in {origin} do not fit the model: {error}") from None
