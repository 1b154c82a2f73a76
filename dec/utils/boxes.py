"""Parts of an image, for tensors and arrays alike."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise, product
from typing import Any


@dataclass(frozen=True)
class Box:
    top: int
    bottom: int  # exclusive
    left: int
    right: int  # exclusive

    def of(self, maps: Any) -> Any:
        """A view of this part of ... x H x W maps."""
        return maps[..., self.top : self.bottom, self.left : self.right]

    def __floordiv__(self, stride: int) -> "Box":
        return Box(*(edge // stride for edge in (self.top, self.bottom, self.left, self.right)))

    def relative_to(self, outer: "Box") -> "Box":
        top, left = outer.top, outer.left
        return Box(self.top - top, self.bottom - top, self.left - left, self.right - left)

    @property
    def size(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left


def tiles(size: tuple[int, int], side: int, margin: int) -> list[tuple[Box, Box]]:
    """Pairs of a tile of at most `side` and its core. The cores partition `size`."""
    spans = []
    for length in size:
        count = 1 if length <= side else -(-length // (side - 2 * margin))
        cores = pairwise(length * index // count for index in range(count + 1))
        spans.append([((max(a - margin, 0), min(b + margin, length)), (a, b)) for a, b in cores])
    return [(Box(*r, *c), Box(*r_core, *c_core)) for (r, r_core), (c, c_core) in product(*spans)]


def in_parts(
    masks_in: Callable[[Box], Any],
    concatenate: Callable[[list[Any], int], Any],
    size: tuple[int, int],
    scale: float,
    most_pixels: int,
) -> Any:
    """The ... x H x W masks of a huge image, from tiles of at most so many pixels once scaled."""
    side = int(most_pixels**0.5 / scale)
    rows = (
        concatenate([core.relative_to(tile).of(masks_in(tile)) for tile, core in row], -1)
        for _, row in groupby(tiles(size, side, margin=side // 16), lambda pair: pair[1].top)
    )
    return concatenate(list(rows), -2)
