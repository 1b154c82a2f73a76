"""What a model makes of one image, and how far to trust it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize

if TYPE_CHECKING:  # an exported model predicts without them
    from torch import Tensor

    from dec.modeling import Model, Segmenter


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
    model: "Model",
    image: "Tensor",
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
        mask, sureness = scorer.predict_with_confidence(scored, own_resize)
    elif category_masks and model.categories:
        mask, masks = model.predict_with_masks(image, resize=resize)
    else:
        mask = model.predict(image, resize=resize)
    return Prediction(
        mask.cpu().numpy(),
        {} if masks is None else dict(zip(model.categories, masks.cpu().numpy(), strict=True)),
        None if sureness is None else sureness.cpu().numpy(),
    )


def last_part(model: "Model") -> Any:
    """The part of a model that chooses the class: its fuser, if it has one, or else itself."""
    return getattr(model, "fuser", model)


def has_confidence(model: "Model") -> bool:
    return last_part(model).has_confidence


def scorer_of(model: "Model") -> "Segmenter":
    """The network whose probabilities are the model's confidence."""
    scorer = last_part(model)
    if not has_confidence(model):
        raise DecError(
            f"A {type(scorer).__name__} gives no probabilities, so there is no confidence. Use a "
            "model that ends in a network, such as the run's own."
        )
    return scorer
