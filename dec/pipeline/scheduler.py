"""Running independent stages side by side, in a process per device."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from dec.config.plugins import load_again, loaded_modules
from dec.device import choose_device
from dec.errors import DecError
from dec.evaluation.scoring import validation_sets
from dec.pipeline.keys import input_paths
from dec.pipeline.stage import Stage
from dec.utils.console import Bar, report_progress
from dec.utils.signals import outliving_the_terminal
from dec.utils.threads import share_cores


def run_side_by_side(
    stages: Sequence[Stage], devices: Sequence[str], overwrite: bool, bar: Bar
) -> Iterator[Stage]:
    """Run and score each stage once those it reads are done, and yield it. `bar` gets the work.

    After a failure the running stages finish, no more start, and the error is raised.
    """
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    workers = {}
    for device in devices[: len(stages)]:
        ours, theirs = context.Pipe()
        arguments = theirs, device, len(devices), list(loaded_modules)
        workers[ours] = context.Process(target=_serve, args=arguments)
        workers[ours].start()
        theirs.close()
    waiting, idle, errors = list(stages), list(workers), list[Exception]()
    running: dict[Any, Stage] = {}
    try:
        while running or (waiting and not errors):
            undone = {str(stage.folder) for stage in [*waiting, *running.values()]}
            ready = [stage for stage in waiting if undone.isdisjoint(input_paths(stage.cfg))]
            for stage in [] if errors else ready[: len(idle)]:
                waiting.remove(stage)
                running[pipe := idle.pop()] = stage
                pipe.send((stage, overwrite))
            for pipe in wait(list(running)):  # type: ignore[assignment]
                message = _receive(pipe, running[pipe])
                if isinstance(message, float):
                    bar.advance(message)
                elif message is None:
                    idle.append(pipe)
                    yield running.pop(pipe)
                else:
                    errors.append(message)
                    del running[pipe]
    finally:
        for worker in workers.values():
            worker.terminate()  # one that is training saves first
        for worker in workers.values():
            worker.join()
    if errors:
        raise errors[0]


def _receive(pipe: Connection, stage: Stage) -> float | Exception | None:
    """Work done, an error, or None for a finished stage."""
    try:
        return pipe.recv()
    except (EOFError, ConnectionError):
        return DecError(
            f"The process of the stage {stage.name} died. If the machine ran out of memory, give "
            "fewer --devices. The same command continues from what was saved."
        )


def _serve(pipe: Connection, device: str, processes: int, modules: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    load_again(modules)  # the configs have all their keys
    torch.set_num_threads(share_cores(processes))
    with outliving_the_terminal(), report_progress(lambda work: pipe.send(float(work))):
        while True:
            stage, overwrite = pipe.recv()
            try:
                # The GPU becomes the current one, so its number stays out of the stage's config.
                stage.cfg.MODEL.DEVICE = choose_device(device).type
                stage.run(overwrite, wait=True)
                stage.scores(validation_sets(stage.cfg))
            except (DecError, OSError) as error:
                pipe.send(error)
            else:
                pipe.send(None)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
