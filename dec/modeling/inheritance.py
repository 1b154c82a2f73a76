"""What a network takes over from a trained model that is divided, or that has fewer classes."""

from pathlib import Path

import torch

from dec.division import Category
from dec.errors import DecError
from dec.modeling.base import Model
from dec.modeling.model_file import load_segmenter
from dec.modeling.weights import Weights


def load_whole(path: str | Path) -> Model:
    """Like `load_segmenter`, for a model that must know all the classes."""
    model = load_segmenter(path)
    if model.cfg.MODEL.CATEGORY:
        raise DecError(f"{path} knows one category alone. Give the run's model instead.")
    return model


def networks_of(model: Model) -> list[Model]:
    """Those that read the image: a DEC model's category models, or else the model itself."""
    return list(getattr(model, "category_models", [model]))


def network_for(category: Category, model: Model) -> Model:
    """Of a DEC model, the network that has this category, before any classes were added to it."""
    return next((x for x in networks_of(model) if _starts(category, x.category)), model)


def widened_weights(earlier: Model, model: Model) -> Weights:
    """The earlier weights for a model with further classes; none if it has no more than those.

    A new class starts as the mean of its category's, which is never the best of them.
    """
    old, new = earlier.category, model.category
    if len(new.classes) <= len(old.classes) or not _starts(new, old):
        return {}
    ends_in_other = bool(earlier.categories) or len(old.labels) > len(old.members)
    weights, wanted = earlier.state_dict(), model.state_dict()
    for name, rows in weights.items():
        if rows.ndim and name in wanted and (more := len(wanted[name]) - len(rows)) > 0:
            known, other = rows.tensor_split([len(rows) - ends_in_other])
            weights[name] = torch.cat([known, *[known.mean(dim=0, keepdim=True)] * more, other])
    return weights


def _starts(category: Category, earlier: Category) -> bool:
    return category.member_names[: len(earlier.members)] == earlier.member_names
