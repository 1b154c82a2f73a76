"""Random draws have addresses, so that resuming and the number of workers change nothing."""

import zlib

import numpy as np


def generator(seed: int, purpose: str, *address: int) -> np.random.Generator:
    """The generator for one purpose at one address, such as a step and a position in its batch."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), len(address), *address])
