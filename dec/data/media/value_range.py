"""From values of more than 8 bits to bytes.

A 16-bit file does not say how many of its bits the camera used, so one range is chosen for a whole
dataset, from the extent of each file's values.
"""

from collections.abc import Sequence

import numpy as np

from dec.errors import DecError

ValueRange = tuple[float, float]  # the values that become black and white
FULL_16_BITS: ValueRange = (0, 65535)

_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # of floats, and of 8 to 16 bits
_OUTLIERS = 0.1  # percent of the values at each end: a sensor has dead and hot pixels
_NARROW = 1 / 4  # of a depth: a thermal camera fills less, and its values are stretched
_FAINT = 1 / 16  # of a range: within less, an image is all but flat


def extent(values: np.ndarray) -> ValueRange:
    """The least and the greatest of H x W (x C) values, outliers aside."""
    step = max(int((values.size / 1e6) ** 0.5), 1)
    sample = values[::step, ::step]
    finite = sample[np.isfinite(sample)]
    if not finite.size:
        return 0, 0
    low, high = np.percentile(finite, [_OUTLIERS, 100 - _OUTLIERS], method="nearest").tolist()
    return low, high


def choose_range(
    extents: Sequence[Sequence[float]], known: Sequence[float] = (), origin: str = ""
) -> ValueRange:
    """One range for the files of `origin`, by their extents. A model's `known` one must fit."""
    low, high = min(x[0] for x in extents), max(x[1] for x in extents)
    if known and is_lost((low, high), known):
        raise DecError(
            f"{origin} holds values from {low:g} to {high:g}, and the model takes {known[0]:g} for "
            f"black and {known[1]:g} for white. Give the camera's range as 'range: [0, 4095]' in a "
            'folder\'s dataset.yaml, or after the inputs as MODEL.VALUE_RANGE "[0, 4095]".'
        )
    if known:
        return known[0], known[1]
    white = next((white for white in _WHITES if high <= white), None)
    if white and low >= 0 and (high - low >= _NARROW * white or high == low):
        return 0, white
    return low, high if high > low else low + 1


def is_lost(values: Sequence[float], value_range: Sequence[float]) -> bool:
    """Whether a file of this extent would come out nearly black, or mostly clipped."""
    (low, high), (black, white) = values, value_range
    inside = min(high, white) - max(low, black)
    return high - black <= _FAINT * (white - black) or inside < (high - low) / 2


def to_bytes(values: np.ndarray, value_range: ValueRange) -> np.ndarray:
    black, white = value_range
    # Whole numbers fall into 256 equal bins, so that the full range of 16 bits gives the high byte.
    span = white - black + (values.dtype.kind != "f")
    scaled = (np.nan_to_num(values.astype(np.float32)) - black) * np.float32(256 / span)
    return scaled.clip(0, 255).astype(np.uint8)
