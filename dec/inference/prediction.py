"""What a model makes of one image, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize
from dec.modeling import Model, Segmenter
from dec.modeling.base import best_class, bilinear


@dataclass
class Prediction:
    """All its arrays are H x W bytes."""

    mask: np.ndarray  # class indices
    category_masks: dict[str, np.ndarray] = field(default_factory=dict)  # in their own labels
    confidence: np.ndarray | None = None  # the likeliest class's probability, times 255

    def doubts(self, categories: dict[str, Category]) -> dict[str, float]:
        """Stand-ins for the error where there are no labels, from 0 to 1, by name.

        "conflict" is the share of pixels that no category claims, or several do. "uncertainty" is
        one minus the mean confidence. Each is there if the prediction has what it needs.
        """
        doubts = {}
        if self.category_masks:
            claims = np.zeros_like(self.mask)
            for name, category in categories.items():
                claims += self.category_masks[name] < len(category.members)
            doubts["conflict"] = float((claims != 1).mean())
        if self.confidence is not None:
            doubts["uncertainty"] = 1 - float(self.confidence.mean()) / 255
        return doubts


def infer(
    model: Model,
    image: Tensor,
    *,
    category_masks: bool = False,
    confidence: bool = False,
    resize: Resize | None = None,
) -> Prediction:
    """The prediction for a C x H x W image of bytes, with the parts that are asked for."""
    masks = sureness = None
    if confidence:
        scorer, scored = scorer_of(model), image
        if scorer is not model:
            masks = scored = model.category_masks(image, resize)
        elif category_masks and model.categories:
            masks = model.category_masks(image, resize)
        own_resize = resize if scorer is model else None
        mask, sureness = scorer.read_out(_mask_and_confidence, scored, resize=own_resize)
    elif category_masks and model.categories:
        mask, masks = model.predict_with_masks(image, resize=resize)
    else:
        mask = model.predict(image, resize=resize)
    return Prediction(
        mask.cpu().numpy(),
        {} if masks is None else dict(zip(model.categories, masks.cpu().numpy(), strict=True)),
        None if sureness is None else sureness.cpu().numpy(),
    )


def last_part(model: Model) -> Any:
    """The part of a model that chooses the class: its fuser, if it has one, or else itself."""
    return getattr(model, "fuser", model)


def has_confidence(model: Model) -> bool:
    return isinstance(last_part(model), Segmenter)


def scorer_of(model: Model) -> Segmenter:
    """The network whose probabilities are the model's confidence."""
    scorer = last_part(model)
    if not has_confidence(model):
        raise DecError(
            f"A {type(scorer).__name__} gives no probabilities, so there is no confidence. Use a "
            "model that ends in a network, such as the run's own."
        )
    return scorer


def _mask_and_confidence(scores: Tensor, size: Sequence[int]) -> Tensor:
    """2 x H x W bytes, from K x h x w logits."""
    likeliest = bilinear(scores.float().softmax(0).amax(0)[None, None], size)[0, 0]
    return torch.stack([best_class(scores, size), (255 * likeliest).round().byte()])
