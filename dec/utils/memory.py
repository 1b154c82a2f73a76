"""Running out of memory, and reusing it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dec.errors import DecError


@contextmanager
def explaining_out_of_memory(remedy: str) -> Iterator[None]:
    """Turn running out of memory into an error that says which setting to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_memory = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not is_memory and "can't allocate memory" not in str(error):  # the CPU allocator's words
            raise
        raise DecError(f"The device ran out of memory. {remedy}") from None


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks, in this whole process.

    By default it hands large ones back, and on a CPU a fifth of a step goes on page faults.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # the names of mallopt's parameters
        for parameter in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(parameter, 2**30)
