"""Checkpoints: one file of tensors and plain types, replaced atomically."""

import io
from pathlib import Path
from typing import Any

import torch
from detectron2.engine import HookBase
from detectron2.utils import comm

from dec.errors import DecError
from dec.files import atomic, check_format_version

FORMAT_VERSION = 1
CHECKPOINT_FILE = "checkpoint.pt"


class CheckpointHook(HookBase):
    """Saves the trainer's state every `period` steps. The last step's result is the model file."""

    def __init__(self, path: Path, period: int) -> None:
        self.path, self.period = path, period

    def after_step(self) -> None:
        done = self.trainer.iter + 1
        if done % self.period == 0 and done < self.trainer.max_iter:
            self.trainer.check_finite()  # never replace a sound checkpoint by a diverged one
            if comm.is_main_process():
                save_checkpoint(self.trainer.state_dict(), self.path)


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
