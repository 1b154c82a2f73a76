"""Training samples: resized, cropped, flipped and padded, as a function of a generator."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from detectron2.config import CfgNode

from dec.classes import IGNORE
from dec.data.color_alignment import LabAlignment
from dec.data.dataset import SIDES
from dec.data.decoded import DecodedCache
from dec.data.gaps import GapFiller
from dec.data.masks import MaskCache
from dec.data.pool import Pool
from dec.data.samplers import (
    BalancedSampler,
    CropRule,
    RareClassSampler,
    Sampler,
    WeightedChoice,
    random_window,
)
from dec.data.scaled import ScaledMask, Window, scaled_crop
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize, Size


@dataclass(frozen=True)
class Crop:
    image: np.ndarray  # H x W x C bytes
    # H x W bytes. A target without stored labels has 1 where it may get pseudo-labels, and else 0.
    label: np.ndarray
    file_name: str


class _Crops:
    """The geometry that source and target share."""

    def __init__(self, cfg: CfgNode, role: str, pool: Pool, channels: int, cached: float) -> None:
        """Decoded images may fill `cached` bytes per channel."""
        self.pool = pool
        self._images = DecodedCache(np.insert(pool.sizes, 2, channels, axis=1), cached * channels)
        self.size: Size = tuple(cfg.INPUT.CROP.SIZE)
        self._sections = cfg.INPUT[role], cfg.INPUT.TARGET
        self._flip_axis = {"vertical": 0, "horizontal": 1}.get(cfg.INPUT.RANDOM_FLIP)
        self._padding = np.round(cfg.MODEL.PIXEL_MEAN)  # zero, once normalised

    def _rows(self, index: int) -> slice:
        height = self.pool.sizes[index, 0]
        top, bottom = self.pool.datasets[self.pool.owners[index]].training_rows
        return slice(round(top * height), round(bottom * height))

    def _section(self, index: int) -> CfgNode:
        """The target's labelled images lie among the sources, and keep the target's sizes."""
        return self._sections[int(index >= self.pool.first_labelled)]

    def _random_size(self, index: int, rng: np.random.Generator) -> Size:
        scales = sorted((section := self._section(index)).SCALES)
        scale = np.exp(rng.uniform(*np.log(scales))) if len(scales) == 2 else rng.choice(scales)
        return Resize.from_config(section, scale)(self._size(index))

    def _image(self, index: int, size: Size, window: Window) -> np.ndarray:
        """A window of the image's training rows, resized to `size`."""
        rows = self._rows(index)

        def read(part: Window) -> np.ndarray:
            part = slice(rows.start + part[0].start, rows.start + part[0].stop), part[1]
            if index in self._images:
                return self._images.get(index, lambda: self.pool.read_image(index))[part]
            return self.pool.read_image(index, part)

        is_by_area = bool(Resize.from_config(self._section(index)).megapixels)
        return scaled_crop(read, self._size(index), size, window, is_by_area)

    def _size(self, index: int) -> Size:
        rows = self._rows(index)
        return rows.stop - rows.start, int(self.pool.sizes[index, 1])

    def _finish(
        self, index: int, image: np.ndarray, label: np.ndarray, void: int, rng: np.random.Generator
    ) -> Crop:
        if self._flip_axis is not None and rng.random() < 0.5:
            image, label = cv2.flip(image, self._flip_axis), cv2.flip(label, self._flip_axis)
        image, label = self._pad(image, self._padding), self._pad(label, void)
        return Crop(image, label, self.pool.records[index]["file_name"])

    def _pad(self, pixels: np.ndarray, value: np.ndarray | int) -> np.ndarray:
        if pixels.shape[:2] == self.size:
            return pixels
        padded = np.full(self.size + pixels.shape[2:], value, np.uint8)
        padded[: pixels.shape[0], : pixels.shape[1]] = pixels
        return padded


class SourceCrops(_Crops):
    """Labelled crops, in the labels of one category. With `masks`, those replace the images."""

    def __init__(
        self,
        cfg: CfgNode,
        pool: Pool,
        masks: MaskCache | None = None,
        cached: float = 0,
        alignment: LabAlignment | None = None,
    ) -> None:
        channels = masks.categories if masks else 3
        per_channel = cached / (channels + 1)
        super().__init__(cfg, "SOURCE", pool, channels, per_channel)
        self._labels = DecodedCache(pool.sizes, per_channel)
        category = Category.from_config(cfg)
        self._lookup = category.lookup
        one_hot = np.eye(len(category.labels))[self._lookup[: len(category.classes)]]
        label_pixels = pool.class_pixels @ one_hot  # N x K
        other = len(category.members) if len(category.labels) > len(category.members) else None
        rule = CropRule(self.size, cfg.INPUT.CROP.SINGLE_CATEGORY_MAX_AREA, other)
        self.sampler = _sampler(cfg.INPUT.SAMPLING, pool, label_pixels, rule)
        self._masks, self._alignment = masks, alignment
        self._fill = _gap_filler(cfg.INPUT.SOURCE, category, pool.probabilities @ label_pixels)
        if masks:
            self._padding = np.zeros(masks.categories)

    def __call__(self, rng: np.random.Generator, turn: int = 0) -> Crop:
        index, wanted = self.sampler.draw(rng)
        rows, size = self._rows(index), self._random_size(index, rng)
        whole = self._labels.get(index, lambda: cv2.LUT(self.pool.read_label(index), self._lookup))
        label = ScaledMask(whole[rows], size)
        window = self.sampler.window(label, wanted, rng)
        if masks := self._masks:
            image = ScaledMask(self._images.get(index, lambda: masks.read(index))[rows], size)[
                window
            ]
        else:
            image = self._image(index, size, window)
            if self._alignment:
                image = self._alignment(image, index)
        is_drawn = index >= self.pool.first_labelled  # by a person, who meant its gaps
        crop = label[window] if is_drawn else self._fill(label[window])
        return self._finish(index, image, crop, IGNORE, rng)


def _gap_filler(settings: CfgNode, category: Category, label_pixels: np.ndarray) -> GapFiller:
    named = {
        category.classes.index(x, "INPUT.SOURCE.SOLID_CLASSES") for x in settings.SOLID_CLASSES
    }
    solid = [label for label, member in enumerate(category.members) if member in named]
    return GapFiller(solid, settings.GAP_RADIUS, label_pixels)


def _sampler(settings: CfgNode, pool: Pool, label_pixels: np.ndarray, rule: CropRule) -> Sampler:
    rare = settings.RARE
    if rare.ENABLED and settings.BALANCED:
        raise DecError("Choose INPUT.SAMPLING.BALANCED or INPUT.SAMPLING.RARE, not both.")
    if rare.ENABLED:
        least = rare.IMAGE_PIXELS or rare.IMAGE_SHARE * pool.sizes.prod(axis=1, keepdims=True)
        return RareClassSampler(
            pool.probabilities, rule, label_pixels, least, rare.TEMPERATURE, rare.CROP_SHARE
        )
    if settings.BALANCED:
        return BalancedSampler(pool.probabilities, rule, label_pixels, settings.BALANCED)
    return Sampler(pool.probabilities, rule)


class TargetCrops(_Crops):
    """Crops with the mask of what lies inside the margins, or with the stored `labels` there."""

    def __init__(
        self, cfg: CfgNode, pool: Pool, cached: float = 0, labels: MaskCache | None = None
    ) -> None:
        super().__init__(cfg, "TARGET", pool, 3, cached / 3)
        self._sampler = WeightedChoice(pool.probabilities)
        self._sides, self._labels = cfg.ADAPTATION.MARGINS, labels

    def among(self, indices: Sequence[int] | np.ndarray) -> Self:
        """Crops of these images alone."""
        some = copy.copy(self)
        some._sampler = WeightedChoice(np.bincount(indices))
        return some

    def __call__(self, rng: np.random.Generator, turn: int = 0) -> Crop:
        index = self._sampler(rng)
        size = self._random_size(index, rng)
        window = random_window(size, self.size, rng)
        image, inside = (
            self._image(index, size, window),
            self._inside_margins(index, size, window),
        )
        if not self._labels:
            return self._finish(index, image, inside, 0, rng)
        label = ScaledMask(self._labels.read(index)[self._rows(index)], size)[window]
        return self._finish(index, image, np.where(inside, label, IGNORE), IGNORE, rng)

    def _inside_margins(self, index: int, size: Size, window: Window) -> np.ndarray:
        margins = self.pool.datasets[self.pool.owners[index]].margins
        top, bottom, left, right = (margins.get(s, 0) * (s in self._sides) for s in SIDES)
        rows, columns = ((np.arange(side) + 0.5) / side for side in size)
        rows, columns = (top < rows) & (rows < 1 - bottom), (left < columns) & (columns < 1 - right)
        return np.outer(rows[window[0]], columns[window[1]]).view(np.uint8)
