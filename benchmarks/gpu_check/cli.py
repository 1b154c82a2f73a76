"""The body of tools/gpu_check.py."""

import gc
import platform
import sys
import tempfile
import time
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.gpu_check.outcomes import Failed, Skipped
from dec.cli.guard import guarded
from dec.errors import DecError, one_of

_LAST_CHECK_SECONDS = 90  # left for the last check that starts


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(description="Compare this machine's GPU with its CPU.")
    add = parser.add_argument
    add("checks", nargs="*", metavar="CHECK", help="names from the table (default: all)")
    add("--device", default="auto", help="cuda:N, mps, or cpu to try the checks themselves")
    add("--minutes", type=float, default=10, help="skip what is left by then (default: 10)")
    add("--quick", action="store_true", help="a demo of a few steps, and tiny benchmarks")
    add("--output", type=Path, default=Path("output/gpu-check.md"), help="(default: %(default)s)")
    args = parser.parse_args(argv)
    return guarded(lambda: _run(args))


def _run(args: Namespace) -> int:
    import torch

    from benchmarks.measuring import environment
    from dec.device import choose_device
    from dec.utils.console import say
    from dec.utils.files import write_text

    started, device = time.monotonic(), choose_device(args.device)
    if device.type == "cpu" and args.device != "cpu":
        raise DecError("This machine has no CUDA GPU. On a Mac, give --device mps.")
    lines = [_machine(device), "", "| check | result | found | s |", "| --- | --- | --- | --- |"]
    results = []
    with tempfile.TemporaryDirectory() as folder, environment(DEC_CACHE=f"{folder}/cache"):
        checks = _checks(Path(folder), device, args.quick)
        for name in [one_of(name, checks, "A check") for name in args.checks] or checks:
            begun = time.monotonic()
            has_time = begun - started < 60 * args.minutes - _LAST_CHECK_SECONDS
            result, found = _outcome(checks[name]) if has_time else ("skipped", "no time left")
            results.append(result)
            lines.append(f"| {name} | {result} | {found} | {time.monotonic() - begun:.0f} |")
            say(f"{name}: {result}")
            write_text(args.output, "\n".join(lines) + "\n")  # a crash leaves the rows so far
            gc.collect()
    torch.compiler.reset()
    print("\n".join(lines))
    say(f"A step's figures are its losses' and its gradient's distance. This is in {args.output}")
    return int("FAILED" in results)


def _checks(folder: Path, device: Any, quick: bool) -> dict[str, Callable[[], str]]:
    """The most telling first. Compiling takes longest, so its other precisions come last."""
    from benchmarks.gpu_check import first_steps, whole_runs
    from benchmarks.samples import write_samples

    data, run = write_samples(folder / "data", (96, 144), 4), folder / "demo"
    own, *others = precisions = first_steps.precisions_of(device)
    two_gpus = partial(first_steps.check_two_processes, data, device)

    def steps(suffix: str, precisions: list[str], compiled: bool) -> dict[str, Callable[[], str]]:
        return {
            name + suffix: partial(
                first_steps.check_method, name, data, device, precisions, compiled
            )
            for name in first_steps.METHODS
            if precisions and not (compiled and name == "hallucination")  # it is never compiled
        }

    return {
        **steps("", precisions, compiled=False),
        "demo": partial(whole_runs.check_demo, run, device, quick),
        "prediction": partial(whole_runs.check_prediction, run, device),
        "export": partial(whole_runs.check_export, run),
        "two-gpus": partial(two_gpus, precisions),
        **{row: partial(whole_runs.check_row, row, device, quick) for row in whole_runs.GPU_ROWS},
        **steps("-compiled", [own], compiled=True),
        "two-gpus-compiled": partial(two_gpus, [own], compiled=True),
        **steps("-compiled-others", others, compiled=True),
    }


def _outcome(check: Callable[[], str]) -> tuple[str, str]:
    try:
        result, found = "ok", check()
    except Skipped as reason:
        result, found = "skipped", str(reason)
    except Failed as difference:
        result, found = "FAILED", str(difference)
    except Exception as error:  # the table is for reporting just these
        traceback.print_exc(file=sys.stderr)
        result, found = "FAILED", f"{type(error).__name__}: {error}"
    return result, " ".join(found.replace("|", "/").split())[:160]


def _machine(device: Any) -> str:
    import torch

    import dec

    card = device.type
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        card = (
            f"{torch.cuda.device_count()} x {gpu.name} ({gpu.total_memory / 2**30:.0f} GB, compute "
            f"capability {gpu.major}.{gpu.minor}), CUDA {torch.version.cuda}"
        )
    return (
        f"DEC {dec.__version__} on {card}, PyTorch {torch.__version__}, Python "
        f"{platform.python_version()}, {platform.system()} {platform.machine()}"
    )
