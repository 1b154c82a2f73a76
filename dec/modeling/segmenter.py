"""An encoder under a head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import (
    BACKBONE_REGISTRY,
    META_ARCH_REGISTRY,
    build_backbone,
)
from detectron2.structures import ImageList
from torch import Tensor, nn

from dec.classes import IGNORE
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize, Size
from dec.modeling.assembly import build_head, with_derived_settings
from dec.modeling.base import (
    Model,
    best_class,
    bilinear,
    block_means,
    is_same,
    mask_and_confidence,
    nearest,
)
from dec.modeling.cpu_kernels import quick_products
from dec.modeling.guided_filter import guided_filter, halved
from dec.modeling.losses import cross_entropy
from dec.modeling.windows import Windows
from dec.registries import registered
from dec.utils.boxes import Box, in_parts
from dec.utils.sizes import ceil_div, larger, smaller

MAX_PIXELS_AT_ONCE = 2048**2  # above every published test size
_FEW_CLASSES = 24  # with more, fewer pixels go at once, so that their logits take no more memory
_PIXELS_FOR_A_THREAD = 2**17  # of a batch of windows on a CPU, where a larger one is slower
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
# Further loss terms by name, from the encoder's features by name, their images and their labels.
FeatureLoss = Callable[[dict[str, Tensor], Tensor, Tensor], dict[str, Tensor]]


@dataclass(frozen=True)
class InferenceSettings:
    """How a segmenter goes about a whole image."""

    resize: Resize = Resize()  # noqa: RUF009 (frozen)
    window: tuple[int, ...] = ()  # slide one of this size; empty: all at once
    stride: tuple[int, ...] = ()  # of the window; empty: half its size
    flip: bool = False  # average the probabilities with those of the mirror image
    tile: int = 0  # without a window, the longest side of equal tiles; 0: one tile
    edge_radius: int = 0  # of the guided filter, in pixels of the resized image; 0: none

    @classmethod
    def from_config(cls, cfg: CfgNode) -> "InferenceSettings":
        test = cfg.INPUT.TEST
        if any(step > side for step, side in zip(test.STRIDE, test.WINDOW, strict=False)):
            raise DecError("INPUT.TEST.STRIDE is larger than INPUT.TEST.WINDOW, which leaves gaps.")
        resize = Resize.from_config(test, test.SCALE)
        tile = 0 if test.WINDOW else test.TILE
        return cls(
            resize, tuple(test.WINDOW), tuple(test.STRIDE), test.FLIP, tile, test.EDGE_RADIUS
        )


@META_ARCH_REGISTRY.register()
class Segmenter(Model):
    """Any Detectron2 backbone under any head whose `layers(features)` gives logits."""

    is_trainable = has_confidence = True
    is_never_split = False  # while it is traced for any size, which its example must not decide
    backbone: Any
    head: Any
    pixel_mean: Tensor
    pixel_std: Tensor

    @configurable
    def __init__(
        self,
        *,
        backbone: nn.Module,
        head: nn.Module,
        category: Category,
        pixel_mean: Sequence[float],
        pixel_std: Sequence[float],
        inference: InferenceSettings | None = None,
        freeze_norm: bool = False,
        hardest: float = 1.0,
        trained: Path | None = None,
    ) -> None:
        """`trained` is the model file of the run whose config this network is built from."""
        super().__init__(category)
        self.register_load_state_dict_post_hook(_note_loading)
        self.unloaded = trained
        self.backbone, self.head = backbone, head
        self.inference, self.hardest = inference or InferenceSettings(), hardest
        for name, values in [("pixel_mean", pixel_mean), ("pixel_std", pixel_std)]:
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)
        self.freeze_norm = freeze_norm
        self.train()

    @classmethod
    def from_config(cls, cfg: CfgNode, in_channels: int = 3) -> dict[str, Any]:
        category = Category.from_config(cfg)
        cfg = with_derived_settings(cfg)
        registered(BACKBONE_REGISTRY, cfg.MODEL.BACKBONE.NAME, "MODEL.BACKBONE.NAME")
        backbone = build_backbone(cfg, ShapeSpec(channels=in_channels))
        return {
            "backbone": backbone,
            "head": build_head(cfg, backbone.output_shape(), len(category.labels)),
            "category": category,
            "pixel_mean": cfg.MODEL.PIXEL_MEAN,
            "pixel_std": cfg.MODEL.PIXEL_STD,
            "inference": InferenceSettings.from_config(cfg),
            "trained": next(Path(cfg.OUTPUT_DIR).glob("model.safetensors"), None),
            "freeze_norm": cfg.MODEL.BACKBONE.FREEZE_NORM,
            "hardest": 0.2 if cfg.MODEL.SEM_SEG_HEAD.LOSS_TYPE == "hard_pixel_mining" else 1.0,
        }

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Detectron2's FrozenBatchNorm2d would drop the activation that timm puts in some norms.
        for norm in batch_norms(self.backbone) if self.freeze_norm else []:
            norm.requires_grad_(False).eval()
        return self

    @property
    def heads(self) -> list[Any]:
        return [x for x in self.children() if x is not self.backbone and hasattr(x, "layers")]

    @property
    def input_sizes(self) -> list[Resize]:
        return [self.inference.resize]

    @property
    def patch(self) -> int:
        """The side of a ViT's patches, if the coarse logits line up with them; otherwise 0."""
        is_two_scale = hasattr(self, "detail_size")  # HRDA pads its input
        return 0 if is_two_scale else getattr(self.backbone, "patch", 0)

    @property
    def most_pixels(self) -> int:
        """Of a resized image that is predicted in one piece."""
        return most_pixels_at_once(len(self.category.labels))

    def normalize(self, images: Tensor) -> Tensor:
        """The network's input for N x 3 x H x W RGB images from 0 to 255."""
        images = images.contiguous(memory_format=torch.channels_last)
        return (images - self.pixel_mean) / self.pixel_std

    def encoder_input(self, images: Tensor) -> Tensor:
        """What the encoder sees of the images when it computes the features for a `FeatureLoss`."""
        return self.normalize(images)

    def encode(self, inputs: Tensor) -> dict[str, Tensor]:
        """The features of N x C x H x W inputs, padded to the size that the encoder needs."""
        height, width = self._padding(inputs)
        fits = is_same((height, width), (0, 0))
        return self.backbone(inputs if fits else F.pad(inputs, (0, width, 0, height)))

    def decode(self, head: Any, features: dict[str, Tensor], inputs: Tensor) -> Tensor:
        """A head's N x K x h x w logits of these inputs' features, without the padding."""
        logits, padding = head.layers(features), self._padding(inputs)
        if is_same(padding, (0, 0)):
            return logits
        sides = zip(logits.shape[-2:], inputs.shape[-2:], padding, strict=True)
        height, width = (ceil_div(cells * side, side + more) for cells, side, more in sides)
        return logits[..., :height, :width]

    def _padding(self, inputs: Tensor) -> list[int]:
        multiple = getattr(self.backbone, "size_divisibility", 0) or 1
        return [-side % multiple if multiple > 1 else 0 for side in inputs.shape[-2:]]

    def coarse_logits(self, images: Tensor) -> Tensor:
        """N x K x h x w logits at the head's stride."""
        inputs = self.normalize(images)
        return self.decode(self.head, self.encode(inputs), inputs)

    def logits(self, images: Tensor) -> Tensor:
        """N x K x H x W logits of N x C x H x W images of any size, in float32."""
        return self.upsampled(self.coarse_logits(images), images.shape[-2:])

    def losses(
        self,
        images: Tensor,
        labels: Tensor,
        weights: Tensor | None = None,
        feature_losses: Sequence[FeatureLoss] = (),
    ) -> dict[str, Tensor]:
        """Loss terms by name. `labels` and their `weights` are N x H x W."""
        features = self.encode(inputs := self.encoder_input(images))
        loss = self.loss(self.decode(self.head, features, inputs), labels, weights)
        return {"loss": loss, **feature_terms(feature_losses, features, images, labels)}

    def loss(self, coarse_logits: Tensor, labels: Tensor, weights: Tensor | None) -> Tensor:
        """One function from the head's stride on, so that full-size logits need not outlive it."""
        logits = self.upsampled(coarse_logits, labels.shape[-2:])
        return cross_entropy(logits, labels, weights, self.hardest)

    def upsampled(self, coarse_logits: Tensor, size: Sequence[int]) -> Tensor:
        return bilinear(coarse_logits.float().contiguous(), size)

    def scores(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        size = (resize or self.inference.resize)((image.shape[-2], image.shape[-1]))
        if self.inference.tile and self.patch:
            height, width = (ceil_div(side, self.patch) * self.patch for side in size)
            size = height, width
        images = self.resized(image if image.ndim == 4 else image[None], size)
        with quick_products(images.device):
            logits = (self._mirrored_too if self.inference.flip else self._windowed_logits)(images)
        if radius := self.inference.edge_radius:
            logits = self.snapped(logits, images, radius)
        return logits if image.ndim == 4 else logits[0]

    def snapped(self, logits: Tensor, images: Tensor, radius: int) -> Tensor:
        """N x K x H x W logits whose class borders follow the edges of N x 3 x H x W images."""
        probabilities = halved(logits, images).softmax(1)
        return guided_filter(probabilities, images, radius).clamp_(min=1e-6).log_()

    def merged(self, logits: Tensor, mirrored: Tensor) -> Tensor:
        """N x K x H x W logits of the mean of two views' probabilities."""
        return torch.logaddexp(logits.log_softmax(1), mirrored.log_softmax(1))

    def predict(
        self, image: Tensor, size: Sequence[int] | None = None, resize: Resize | None = None
    ) -> Tensor:
        return self.read_out(best_class, image, size, resize)

    def predict_with_confidence(self, image: Tensor, resize: Resize | None = None) -> Tensor:
        """2 x H x W bytes: the mask, and the likeliest class's probability times 255."""
        return self.read_out(mask_and_confidence, image, resize=resize)

    def read_out(
        self,
        masks_of: Callable[[Tensor, Sequence[int]], Tensor],
        image: Tensor,
        size: Sequence[int] | None = None,
        resize: Resize | None = None,
    ) -> Tensor:
        """The ... x H x W maps that `masks_of(scores, size)` makes of an image's scores.

        An image that is huge even once resized goes in overlapping tiles, to bound memory.
        """
        whole = int(image.shape[-2]), int(image.shape[-1])
        resized = (resize or self.inference.resize)(whole)
        if self.is_never_split or resized[0] * resized[1] <= self.most_pixels:
            return masks_of(self.scores(image, resize), size or image.shape[-2:])
        scale = resized[0] / whole[0]

        def masks_in(tile: Box) -> Tensor:
            return masks_of(self.scores(tile.of(image), Resize(scale=scale)), tile.size)

        return nearest(in_parts(masks_in, torch.cat, whole, scale, self.most_pixels), size or whole)

    def resized(self, images: Tensor, size: Size) -> Tensor:
        images = images.float()
        if self.inference.resize.megapixels:  # so that fine detail does not alias
            factor = smaller(images.shape[-2] // size[0], images.shape[-1] // size[1])
            images = block_means(images, larger(factor, 1))
        return bilinear(images, size)

    def _mirrored_too(self, images: Tensor) -> Tensor:
        if not torch.jit.is_tracing():  # in turn, for half the memory
            own, mirrored = map(self._windowed_logits, [images, images.flip(-1)])
        else:  # together, so that the graph holds the network once
            both = self._windowed_logits(torch.cat([images, images.flip(-1)]))
            own, mirrored = both[: images.shape[0]], both[images.shape[0] :]
        return self.merged(own, mirrored.flip(-1))

    def _windowed_logits(self, images: Tensor) -> Tensor:
        size, network, unit = images.shape[-2:], self.logits, self.patch or 1
        if window := self.inference.window:
            stride = self.inference.stride or [max(side // 2, 1) for side in window]
            windows = Windows.sliding(size, window, stride)
        elif tile := self.inference.tile:
            windows = Windows.tiled([side // unit for side in size], max(tile // unit, 1), unit)
            network = self._logits_by_patch if self.patch else network
        else:
            return network(images)
        on_cpu = _PIXELS_FOR_A_THREAD * torch.get_num_threads()
        at_once = MAX_PIXELS_AT_ONCE // 2
        return windows.mean(network, images, min(on_cpu, at_once) if images.is_cpu else at_once)

    def _logits_by_patch(self, images: Tensor) -> Tensor:
        """Coarse logits with a whole number of cells for each patch, so that tiles line up."""
        logits, patches = self.coarse_logits(images), [x // self.patch for x in images.shape[-2:]]
        cells = ceil_div(logits.shape[-1], patches[1])
        return bilinear(logits.float(), [cells * count for count in patches])

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """Detectron2's contract. In training, it gives the losses of "image" and "sem_seg"."""
        if not self.training:
            if self.unloaded:  # as in Detectron2's DefaultPredictor, which cannot read our files
                raise DecError(
                    f"This network has random weights, and not those of {self.unloaded}. Use "
                    "dec.Predictor.load(run), or dec.modeling.load_model(run) for the network."
                )
            return super().forward(batched_inputs)
        self.unloaded = None
        images, labels = (
            ImageList.from_tensors([x[key].to(self.device) for x in batched_inputs], 0, pad).tensor
            for key, pad in [("image", 0), ("sem_seg", IGNORE)]
        )
        return self.losses(images, labels)


def _note_loading(model: Segmenter, incompatible: Any) -> None:
    if (
        any(key.startswith("category_models.") for key in incompatible.unexpected_keys)
        and incompatible.missing_keys
    ):
        raise DecError("These weights are a DEC model's. Use dec.modeling.load_model(run).")
    if not incompatible.missing_keys:
        model.unloaded = None


def most_pixels_at_once(labels: int) -> int:
    return MAX_PIXELS_AT_ONCE * _FEW_CLASSES // max(labels, _FEW_CLASSES)


def feature_terms(losses: Sequence[FeatureLoss], *arguments: Any) -> dict[str, Tensor]:
    return {name: term for loss in losses for name, term in loss(*arguments).items()}


def batch_norms(module: nn.Module) -> list[Any]:
    return [child for child in module.modules() if isinstance(child, BATCH_NORMS)]
