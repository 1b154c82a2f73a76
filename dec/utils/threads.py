"""Work on threads. Decoding, hashing and encoding release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


_sharers = 1


def share_cores(processes: int) -> int:
    """Use only this process's share of the cores from now on, and return it."""
    global _sharers
    _sharers = processes
    return usable_cores()


def usable_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) // _sharers, 1)


def threaded_map(function: Callable[[T], R], items: Iterable[T], threads: int = 0) -> Iterator[R]:
    """Like `map`, in order, and only a few items ahead of the consumer: memory stays flat."""
    threads = threads or min(usable_cores(), 16)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
