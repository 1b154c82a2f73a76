"""Sliding windows, for whole images at test time and for HRDA's detail crops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product

from torch import Tensor

from dec.geometry import Size


@dataclass(frozen=True)
class Box:
    top: int
    bottom: int  # exclusive
    left: int
    right: int  # exclusive

    def of(self, maps: Tensor) -> Tensor:
        """A view of this part of ... x H x W maps."""
        return maps[..., self.top : self.bottom, self.left : self.right]

    def __floordiv__(self, stride: int) -> "Box":
        return Box(*(edge // stride for edge in (self.top, self.bottom, self.left, self.right)))

    @property
    def size(self) -> Size:
        return self.bottom - self.top, self.right - self.left


def sliding_boxes(size: Sequence[int], window: Sequence[int], stride: Sequence[int]) -> list[Box]:
    """Windows that cover `size`. The last on each axis is moved back to end at the border."""
    spans = []
    for side, length, step in zip(size, window, stride, strict=True):
        last = max(side - length, 0)
        spans.append([(at, min(at + length, side)) for at in [*range(0, last, step), last]])
    return [Box(*rows, *columns) for rows, columns in product(*spans)]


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
