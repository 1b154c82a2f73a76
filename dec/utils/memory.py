"""Running out of memory, and reusing it."""

import ctypes
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from dec.errors import DecError

# Only PyTorch's own allocator for CUDA raises OutOfMemoryError. These are the others' words.
_OUT_OF_MEMORY = re.compile(
    r"can't allocate memory|out of memory|CU\w+_STATUS_\w*ALLOC(ATION)?_FAILED"
)


def is_out_of_memory(error: BaseException) -> bool:
    has_the_type = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return has_the_type or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def explaining_out_of_memory(remedy: str | Callable[[], str]) -> Iterator[None]:
    """Turn running out of memory into an error that says which setting to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        advice = remedy() if callable(remedy) else remedy
        raise DecError(f"The device ran out of memory. {advice}") from None


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks, in this whole process.

    By default it hands large ones back, and on a CPU a fifth of a step goes on page faults.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # the names of mallopt's parameters
        ctypes.CDLL(None).mallopt(trim_threshold, -1)  # never; a step may free gigabytes at once
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**30)


def return_freed_memory() -> None:
    """Hand back what `keep_freed_memory` has kept so far."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
