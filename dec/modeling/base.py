"""What every model offers: class scores and a mask for one image."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor, nn

from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize
from dec.registries import registered
from dec.utils.sizes import ceil_div, is_traced


class Model(nn.Module):
    """A meta-architecture that predicts the labels of `category`."""

    cfg: CfgNode  # set by `build_model`
    is_fuser: ClassVar[bool] = False  # it reads category masks, not images
    not_a_predictor: ClassVar[str] = ""  # what it is, if it does not segment images
    is_trainable: ClassVar[bool] = False
    has_confidence: ClassVar[bool] = False  # its scores are logits

    def __init__(self, category: Category) -> None:
        super().__init__()
        self.category = category

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    @property
    def input_sizes(self) -> list[Resize]:
        """How its networks resize an image for prediction."""
        return []

    @property
    def categories(self) -> dict[str, Category]:
        """By name, the categories that it predicts a mask for; none for an undivided model."""
        return {}

    def scores(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        """K x h x w class scores of a C x H x W image of bytes, at the size the model works at.

        `resize` replaces the model's own input size. Here and in `predict`, a batch of images
        gives a batch of results.
        """
        raise NotImplementedError

    def predict(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> Tensor:
        """The mask of a C x H x W image: bytes, H x W unless another `size` is given."""
        return best_class(self.scores(image, resize), size or image.shape[-2:])

    def predict_with_masks(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> tuple[Tensor, Tensor]:
        """The mask, and from the same pass G x H x W masks in the labels of its `categories`."""
        raise NotImplementedError

    def category_masks(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        return self.predict_with_masks(image, resize=resize)[1]

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """Detectron2's contract: for each input, K x H x W scores under "sem_seg"."""
        outputs = []
        for item in batched_inputs:
            image = item["image"].to(self.device)
            size = item.get("height", image.shape[1]), item.get("width", image.shape[2])
            outputs.append({"sem_seg": bilinear(self.scores(image)[None], size)[0]})
        return outputs


def build_model(cfg: CfgNode) -> Model:
    """The config's model, on the CPU, with random weights."""
    known = {name: built for name, built in META_ARCH_REGISTRY if issubclass(built, Model)}
    build = registered(known, cfg.MODEL.META_ARCHITECTURE, "MODEL.META_ARCHITECTURE")
    try:
        model = build(cfg)
    except (AssertionError, KeyError, ValueError) as error:  # Detectron2's checks of its settings
        raise DecError(f"The MODEL settings do not make a network: {error}") from error
    model.cfg, model.unloaded = cfg.clone(), None
    return model.to(memory_format=torch.channels_last)


def is_same(first: Sequence[int], second: Sequence[int]) -> bool:
    """Of two sizes. Those of an export may differ for another input, so they never are."""
    return not any(map(is_traced, [*first, *second])) and tuple(first) == tuple(second)


def bilinear(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Resize N x C x h x w maps, with half-pixel centres."""
    if is_same(maps.shape[-2:], size):
        return maps
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=False)


def nearest(mask: Tensor, size: Sequence[int]) -> Tensor:
    """Resize ... x H x W masks."""
    if is_same(mask.shape[-2:], size):
        return mask
    planes = mask.reshape(1, -1, *mask.shape[-2:])
    return F.interpolate(planes, tuple(size), mode="nearest-exact").view(*mask.shape[:-2], *size)


def block_means(maps: Tensor, side: int) -> Tensor:
    """N x C x H x W maps, shrunk to the means of their side x side blocks."""
    if not is_traced(side):
        return F.avg_pool2d(maps, side, ceil_mode=True) if side > 1 else maps
    for _ in range(2):  # ONNX's pooling has a fixed window; each pass also turns the maps
        height = maps.shape[2]
        rows = torch.arange(ceil_div(height, side))[:, None] * side + torch.arange(side)
        inside = (rows < height).float()
        shares = (inside / inside.sum(1, keepdim=True))[..., None]
        maps = (maps[:, :, rows.clamp(max=height - 1)] * shares).sum(3).transpose(2, 3)
    return maps


@torch.no_grad()
def best_class(scores: Tensor, size: Sequence[int]) -> Tensor:
    """The (N x) H x W argmax of (N x) K x h x w scores resized to `size`."""
    if scores.ndim == 3:
        return best_class(scores[None], size)[0]
    if torch.jit.is_tracing():
        return bilinear(scores.float(), size).argmax(1).byte()
    # A class at a time: all 19 at 12 megapixels would fill a gigabyte.
    planes = (bilinear(x, size)[:, 0] for x in scores.float().contiguous().split(1, dim=1))
    best = next(planes).clone()
    mask = torch.zeros_like(best, dtype=torch.uint8)
    for index, plane in enumerate(planes, start=1):
        torch.maximum(mask, (plane > best).view(torch.uint8) * index, out=mask)
        torch.maximum(best, plane, out=best)
    return mask


def mask_and_confidence(scores: Tensor, size: Sequence[int]) -> Tensor:
    """2 x H x W bytes, from K x h x w logits."""
    likeliest = bilinear(scores.float().softmax(0).amax(0)[None, None], size)[0, 0]
    return torch.stack([best_class(scores, size), (255 * likeliest).round().byte()])
