"""The whole method as one model: category models, then a fuser."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor, nn

from dec.config import config_from, is_under, settings_of
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize
from dec.modeling.base import Model, build_model, nearest
from dec.modeling.model_file import model_settings

_OF_ALL = ("CLASSES", "MODEL.SOURCE_CLASSES", "MODEL.VALUE_RANGE")  # and not of each part


@META_ARCH_REGISTRY.register()
class DEC(Model):
    """Turns an image into a mask per category, and those into the final mask."""

    @configurable
    def __init__(self, *, category_models: Sequence[Model], fuser: Model) -> None:
        super().__init__(fuser.category)
        check_fuser(fuser, [model.category for model in category_models], "The fuser")
        self.category_models: Any = nn.ModuleList(category_models)
        self.fuser: Any = fuser

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        classes = settings_of(cfg, "CLASSES")
        *models, fuser = (build_model(config_from(part | classes)) for part in cfg.MODEL.PARTS)
        return {"category_models": models, "fuser": fuser}

    @classmethod
    def assemble(cls, category_models: Sequence[Model], fuser: Model) -> "DEC":
        """Join trained models into one that `save_model` can write."""
        model = cls(category_models=category_models, fuser=fuser)
        first = category_models[0].cfg
        model.cfg = config_from(settings_of(first, *_OF_ALL))
        model.cfg.MODEL.META_ARCHITECTURE = cls.__name__
        model.cfg.MODEL.PARTS = [
            {key: x for key, x in model_settings(part.cfg).items() if not is_under(key, *_OF_ALL)}
            for part in [*category_models, fuser]
        ]
        return model

    @property
    def input_sizes(self) -> list[Resize]:
        return [size for model in self.category_models for size in model.input_sizes]

    @property
    def categories(self) -> dict[str, Category]:
        return self.fuser.division.categories

    def category_masks(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        """G x H x W masks of a 3 x H x W image, each in its category's own labels."""
        masks = [model.predict(image, resize=resize) for model in self.category_models]
        return torch.stack(masks, dim=-3)

    def scores(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        return self.fuser.scores(self.category_masks(image, resize))

    def predict(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> Tensor:
        return self.fuser.predict(self.category_masks(image, resize), size)

    def predict_with_masks(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> tuple[Tensor, Tensor]:
        masks = self.category_masks(image, resize)
        return self.fuser.predict(masks, size), nearest(masks, size or image.shape[-2:])


def check_fuser(fuser: Any, categories: Sequence[Category], what: str) -> None:
    """Refuse a fuser that was trained for other categories, or for another order of them."""
    if not fuser.is_fuser:
        raise DecError(f"{what} is a {type(fuser).__name__} model, not a fuser.")
    division = fuser.division
    trained, given = (
        [(category.classes.names, category.members) for category in side]
        for side in (division.categories.values(), categories)
    )
    if trained != given:
        listed = "; ".join(", ".join(c.member_names) for c in division.categories.values())
        raise DecError(f"{what} was trained for other classes or another division: {listed}.")
