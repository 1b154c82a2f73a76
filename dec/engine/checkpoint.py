"""Checkpoints: one file of tensors and plain types, replaced atomically."""

import io
import signal
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import torch
from detectron2.engine import HookBase
from detectron2.utils import comm

from dec.errors import DecError
from dec.utils.files import atomic, check_format_version
from dec.utils.signals import stop_signals

FORMAT_VERSION = 1
CHECKPOINT_FILE = "checkpoint.pt"


class CheckpointHook(HookBase):
    """Saves the trainer's state every `period` steps. The last step's result is the model file.

    It holds the stop signals and Ctrl-C back until the step has ended and is saved. A second Ctrl-C
    does not wait.
    """

    def __init__(self, path: Path, period: int) -> None:
        self.path, self.period = path, period
        self._held = 0
        self._handlers: dict[int, Any] = {}

    def before_step(self) -> None:
        # Only now: before the first step there is nothing to save, so nothing to wait for.
        if self.trainer.iter == self.trainer.start_iter and current_thread() is main_thread():
            for number in (*stop_signals(), signal.SIGINT):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._hold)

    def after_step(self) -> None:
        done = self.trainer.iter + 1
        held = max(comm.all_gather(self._held))  # all processes stop at one step
        if held or (done % self.period == 0 and done < self.trainer.max_iter):
            self.trainer.check_finite()  # never replace a sound checkpoint by a diverged one
            if comm.is_main_process():
                save_checkpoint(self.trainer.state_dict(), self.path)
        if held:
            comm.synchronize()
            self._release(held)

    def after_train(self) -> None:
        self._release(self._held)

    def _hold(self, number: int, frame: object) -> None:
        if self._held and number == signal.SIGINT:
            self._release(number)
        self._held = number

    def _release(self, held: int) -> None:
        self._held = 0
        while self._handlers:
            signal.signal(*self._handlers.popitem())
        if held:
            signal.raise_signal(held)


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    content = io.BytesIO()  # writing by itself, torch.save would obscure a full disk
    torch.save({"format_version": FORMAT_VERSION, **state}, content)
    with atomic(path) as temporary:
        temporary.write_bytes(content.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except Exception as error:  # a damaged pickle can raise anything
        raise DecError(
            f"The checkpoint {path} is damaged ({type(error).__name__}). Delete it to train this "
            "stage from its start."
        ) from None
    check_format_version(version, FORMAT_VERSION, path)
    return state
