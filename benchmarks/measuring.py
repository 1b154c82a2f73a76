"""What the benchmark's rows share."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dec.geometry import Size

# If this variable is set, a row times a few steps at its last size, without compilation.
BRIEF = "DEC_BENCHMARK_BRIEF"


@dataclass(frozen=True)
class Measurement:
    ratio: float | None  # higher is better; None where it cannot be measured
    details: str

    def __str__(self) -> str:
        ratio = "not measured" if self.ratio is None else f"{self.ratio:.2f}x"
        return f"{ratio} ({self.details})"


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of several calls: the others met more of the machine's other work."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def at_sizes(times: Callable[[Size], tuple[float, float]], sizes: Sequence[Size]) -> Measurement:
    """The ratio at the last size, and details of all. `times` gives their seconds and ours."""
    found = {size: times(size) for size in (sizes[-1:] if BRIEF in os.environ else sizes)}
    details = (
        f"{width}x{height}: {theirs * 1e3:,.1f} ms to {ours * 1e3:,.1f} ms, {theirs / ours:.1f}x"
        for (height, width), (theirs, ours) in found.items()
    )
    theirs, ours = found[sizes[-1]]
    return Measurement(theirs / ours, "; ".join(details))


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def peak_kilobytes(*arguments: object) -> int:
    """The peak memory of a `dec` command, in a process of its own."""
    # The kernel's figure for a child would include the peak of the parent that forked it.
    code = "import dec.cli; assert not dec.cli.main(); print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return kilobytes(
        "VmHWM", subprocess.run(command, capture_output=True, text=True, check=True).stdout
    )


def kilobytes(field: str, status: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0])
