"""Sliding windows, for whole images at test time and for HRDA's detail crops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, product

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

    def relative_to(self, outer: "Box") -> "Box":
        top, left = outer.top, outer.left
        return Box(self.top - top, self.bottom - top, self.left - left, self.right - left)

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


def tiles(size: Size, side: int, margin: int) -> list[tuple[Box, Box]]:
    """Pairs of a tile of at most `side` and its core. The cores partition `size`."""
    spans = []
    for length in size:
        count = 1 if length <= side else -(-length // (side - 2 * margin))
        cores = pairwise(length * index // count for index in range(count + 1))
        spans.append([((max(a - margin, 0), min(b + margin, length)), (a, b)) for a, b in cores])
    return [(Box(*r, *c), Box(*r_core, *c_core)) for (r, r_core), (c, c_core) in product(*spans)]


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
