"""Label Studio's brush masks: runs of RGBA bytes, packed into a stream of bits.

The header has the number of values (32 bits), a value's width less one (5), and four widths of a
count, each less one (4 each). A run then has a flag for one repeated value (1), which of the four
widths its count has (2), that count less one, and its value or values.
"""

from collections.abc import Sequence

import numpy as np

from dec.geometry import Size

_CHANNELS, _COUNT_BITS = 4, 16


def encode_brush(covered: np.ndarray) -> list[int]:
    """The bytes of H x W booleans."""
    flat = covered.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]) + 1, flat.size)
    bits = [f"{_CHANNELS * flat.size:032b}{8 - 1:05b}", f"{_COUNT_BITS - 1:04b}" * 4]
    for end, pixels in zip(ends.tolist(), np.diff(ends, prepend=0).tolist(), strict=True):
        for left in range(_CHANNELS * pixels, 0, -(2**_COUNT_BITS)):
            count = min(left, 2**_COUNT_BITS)
            bits.append(f"100{count - 1:0{_COUNT_BITS}b}{255 * int(flat[end - 1]):08b}")
    return np.packbits(np.frombuffer("".join(bits).encode(), np.uint8) - ord("0")).tolist()


def decode_brush(runs: Sequence[int], size: Size) -> np.ndarray:
    """H x W booleans. A stroke's edge is smoothed, so a pixel counts if it is half covered."""
    bits, place = (np.unpackbits(np.array(runs, np.uint8)) + ord("0")).tobytes(), 0

    def read(width: int) -> int:
        nonlocal place
        if (place := place + width) > len(bits):
            raise ValueError("a brush mask ends early")
        return int(bits[place - width : place], 2)

    total, width = read(32), read(5) + 1
    if total != _CHANNELS * size[0] * size[1]:
        raise ValueError(f"a brush mask does not have its image's size, {size[1]} x {size[0]}")
    count_widths, values, filled = [read(4) + 1 for _ in range(4)], np.zeros(total, np.uint8), 0
    while filled < total:
        repeats, count = read(1), read(count_widths[read(2)]) + 1
        values[filled : filled + count] = (
            read(width) if repeats else [read(width) for _ in range(count)]
        )
        filled += count
    alpha = values[_CHANNELS - 1 :: _CHANNELS].reshape(size)
    return alpha > alpha.max() // 2
