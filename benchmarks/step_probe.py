"""Measures training steps with whichever DEC is imported, so it uses only what 0.2.0 has too.

As a script, it takes a measure's name, a config and a JSON list of settings, and prints a number.
"""

import json
import statistics
import sys
import time
from itertools import pairwise
from typing import Any

import torch
from detectron2.engine.hooks import CallbackHook
from detectron2.layers import Conv2d
from torch.utils._python_dispatch import TorchDispatchMode

import dec
from dec.engine import Trainer


def processor_seconds(trainer: Trainer) -> float:
    """The median of the steps after the first, on one thread."""
    marks: list[float] = []
    trainer.register_hooks([CallbackHook(after_step=lambda _: marks.append(time.process_time()))])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        trainer.train()
    finally:
        torch.set_num_threads(threads)
    return statistics.median(end - start for start, end in pairwise(marks))


class Counter(TorchDispatchMode):
    """Counts the operators that reach PyTorch's dispatcher, views and casts among them."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        return func(*args, **(kwargs or {}))


def operators(trainer: Trainer) -> float:
    """Of the last step, in bfloat16 even where the device would have to emulate it."""
    marks: list[int] = []
    trainer.autocast = lambda: torch.autocast(trainer.device.type, torch.bfloat16)  # type: ignore[method-assign]
    for module in (
        x for model in (trainer.model, trainer.teacher) if model for x in model.modules()
    ):
        if isinstance(module, Conv2d):  # as on a GPU, without the forms that suit a CPU
            module.__class__ = Conv2d
    with Counter() as counter:
        trainer.register_hooks([CallbackHook(after_step=lambda _: marks.append(counter.count))])
        trainer.train()
    return marks[-1] - marks[-2]


def probe(measure: str, config: str, options: list[str]) -> float:
    trainer = Trainer(dec.load_config(config, options))
    return {"processor_seconds": processor_seconds, "operators": operators}[measure](trainer)


if __name__ == "__main__":
    print(probe(sys.argv[1], sys.argv[2], json.loads(sys.argv[3])))
