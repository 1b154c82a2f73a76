"""Overlapping windows, for whole images at test time and for HRDA's detail crops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

import torch
from torch import Tensor

from dec.utils.boxes import Box
from dec.utils.sizes import ceil_div, larger, smaller

_OVERLAP = 1 / 14  # of a tile's longest side


@dataclass(frozen=True)
class Axis:
    """Windows of one width along one side of an image.

    While a model is exported the numbers are tensors, so nothing here may branch on them.
    """

    length: int  # this and the next are in units
    width: int
    count: int
    step: tuple[int, int]  # between two starts, as a numerator and a denominator
    depth: int  # no more windows than this lie over one place
    unit: int = 1  # in pixels

    @classmethod
    def sliding(cls, length: int, window: int, stride: int, unit: int = 1) -> "Axis":
        """The last window is moved back to end at the border."""
        count = ceil_div(larger(length - window, 0), stride) + 1
        depth = ceil_div(window, stride) + 1
        return cls(length, smaller(window, length), count, (stride, 1), depth, unit)

    @classmethod
    def tiled(cls, length: int, most: int, unit: int = 1) -> "Axis":
        """The fewest tiles of at most `most` units, evenly spaced and as narrow as can be."""
        overlap = round(most * _OVERLAP)
        count = larger(ceil_div(length - overlap, most - overlap), 1)
        width = ceil_div(length - overlap, count) + overlap
        return cls(length, width, count, (length - width, larger(count - 1, 1)), 2, unit)

    def start(self, index: Any) -> Any:
        """Of a window, in pixels; or of a tensor of them."""
        return smaller(index * self.step[0] // self.step[1], self.length - self.width) * self.unit

    def starts(self, device: torch.device) -> Tensor:
        return self.start(torch.arange(self.count, device=device))

    def spans(self) -> list[tuple[int, int]]:
        return [(at, at + self.width * self.unit) for at in map(self.start, range(self.count))]

    def cut(self, maps: Tensor) -> Tensor:
        """count x width x ... windows of maps whose first axis is this one."""
        within = torch.arange(self.width * self.unit, device=maps.device)
        return maps[self.starts(maps.device)[:, None] + within]

    def join(self, pieces: Tensor) -> Tensor:
        """The inverse of `cut`, which takes the mean where windows overlap."""
        starts, width = self.starts(pieces.device), self.width * self.unit
        places = torch.arange(self.length * self.unit, device=pieces.device)
        last = (starts <= places[:, None]).long().sum(1) - 1
        windows = last - torch.arange(self.depth, device=pieces.device)[:, None]  # depth x length
        within = places - starts[windows.clamp(min=0)]
        covers = (windows >= 0) & (within < width)
        rows = torch.where(covers, windows * width + within, 0)
        shares = covers.float() / covers.float().sum(0)
        flat = pieces.reshape(self.count * width, -1)
        first, *others = (flat[rows[x]] * shares[x][:, None] for x in range(self.depth))
        return sum(others, start=first).reshape(-1, *pieces.shape[2:])


@dataclass(frozen=True)
class Windows:
    rows: Axis
    columns: Axis

    @classmethod
    def sliding(
        cls, size: Sequence[int], window: Sequence[int], stride: Sequence[int], unit: int = 1
    ) -> "Windows":
        """The sizes are in units of so many pixels."""
        return cls(*(Axis.sliding(*x, unit) for x in zip(size, window, stride, strict=True)))

    @classmethod
    def tiled(cls, size: Sequence[int], most: int, unit: int = 1) -> "Windows":
        """The sizes are in units of so many pixels."""
        return cls(*(Axis.tiled(side, most, unit) for side in size))

    @property
    def boxes(self) -> list[Box]:
        return [Box(*y, *x) for y, x in product(self.rows.spans(), self.columns.spans())]

    def mean(
        self, network: Callable[[Tensor], Tensor], images: Tensor, pixels_at_once: float
    ) -> Tensor:
        """The N x K x h x w mean of what a network makes of the windows of N x C x H x W images.

        The network gives a whole number of cells for each unit.
        """
        if torch.jit.is_tracing():  # as one batch, so that a graph holds the network once
            return self.join(network(self.cut(images)))
        boxes = self.boxes
        count = max(int(min(pixels_at_once / boxes[0].of(images)[:, 0].numel(), len(boxes))), 1)
        batches = (boxes[at : at + count] for at in range(0, len(boxes), count))
        pieces = chain.from_iterable(
            network(torch.cat([box.of(images) for box in batch])).split(len(images))
            for batch in batches
        )
        first = next(pieces)
        return stitch(chain([first], pieces), self._on(first).boxes)

    def cut(self, images: Tensor) -> Tensor:
        """All windows of N x C x H x W images as one batch."""
        if torch.jit.is_tracing():
            return self.cut_by_index(images)
        return torch.cat([box.of(images) for box in self.boxes])

    def join(self, pieces: Tensor) -> Tensor:
        """The N x K x H x W mean of what a network has made of `cut`."""
        if torch.jit.is_tracing():
            return self.join_by_index(pieces)
        boxes = self._on(pieces).boxes
        return stitch(pieces.chunk(len(boxes)), boxes)

    def cut_by_index(self, images: Tensor) -> Tensor:
        """Without the loop, which would fix the number of windows in a graph."""
        strips = self.rows.cut(images.permute(2, 3, 0, 1))  # rows x h x W x N x C
        crops = self.columns.cut(strips.permute(2, 0, 1, 3, 4))  # columns x w x rows x h x N x C
        return crops.permute(0, 2, 4, 5, 3, 1).flatten(0, 2)

    def join_by_index(self, pieces: Tensor) -> Tensor:
        cells, classes = self._on(pieces), int(pieces.shape[1])
        pieces = pieces.reshape(self.columns.count, self.rows.count, -1, classes, *pieces.shape[2:])
        strips = cells.columns.join(pieces.permute(0, 5, 1, 4, 2, 3))  # W x rows x h x N x K
        return cells.rows.join(strips.permute(1, 2, 3, 4, 0)).permute(1, 2, 0, 3)

    def _on(self, piece: Tensor) -> "Windows":
        """The same windows on a map that is as fine as this piece of it."""
        cells = piece.shape[-1] // self.columns.width
        return Windows(replace(self.rows, unit=cells), replace(self.columns, unit=cells))


def stitch(pieces: Iterable[Tensor], boxes: Sequence[Box]) -> Tensor:
    """The mean of N x K x h x w pieces where their boxes overlap: N x K x H x W."""
    pieces = iter(pieces)
    first = next(pieces)
    size = boxes[-1].bottom, boxes[-1].right
    total, count = first.new_zeros(*first.shape[:2], *size), first.new_zeros(size)
    for piece, box in zip(chain([first], pieces), boxes, strict=True):
        box.of(total).add_(piece)
        box.of(count).add_(1)
    return total.div_(count)
