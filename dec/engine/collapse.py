"""A health check that needs no target labels."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from detectron2.engine import HookBase

from dec.utils.console import warn

_WINDOWS = 20  # a run is judged in this many parts
_FEWEST_STEPS = 100  # in a window; over fewer, a class may be absent by chance
_SETTLING_WINDOWS = 2  # the first labels are noise
_SMALLEST_PEAK = 1e-3
_COLLAPSED = 0.05  # of a class's peak share


class CollapseHook(HookBase):
    """Logs each class's share of the pseudo-labels, and warns when one all but vanishes."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.pixels = torch.zeros(len(names), dtype=torch.int64)
        self.peaks = [0.0] * len(names)
        self.collapsed: list[str] = []

    def after_step(self) -> None:
        labels = self.trainer.batch.pseudo.labels[:, ::4, ::4].flatten().long()
        # Unlike bincount, this does not wait for the GPU.
        self.pixels = self.pixels.to(labels.device).scatter_add_(0, labels, torch.ones_like(labels))
        length = max(self.trainer.max_iter // _WINDOWS, _FEWEST_STEPS)
        window, into_window = divmod(self.trainer.iter + 1, length)
        if not into_window:
            shares = (self.pixels / self.pixels.sum()).tolist()
            self.pixels.zero_()
            for name, share in zip(self.names, shares, strict=True):
                self.trainer.storage.put_scalar(f"pseudo_share/{name}", share, smoothing_hint=False)
            if window > _SETTLING_WINDOWS:
                self._judge(shares)

    def _judge(self, shares: list[float]) -> None:
        self.peaks = list(map(max, self.peaks, shares))
        for name, share, peak in zip(self.names, shares, self.peaks, strict=True):
            if peak >= _SMALLEST_PEAK and share < _COLLAPSED * peak and name not in self.collapsed:
                self.collapsed.append(name)
                message = (
                    f"The class '{name}' has collapsed in the pseudo-labels by step "
                    f"{self.trainer.iter + 1}: from {peak:.2%} of the pixels to {share:.3%}."
                )
                warn(message)
                logging.getLogger("detectron2").info(message)  # the stage's log

    def state_dict(self) -> dict[str, Any]:
        return {"pixels": self.pixels, "peaks": self.peaks, "collapsed": self.collapsed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.pixels, self.peaks, self.collapsed = (
            state["pixels"],
            state["peaks"],
            state["collapsed"],
        )
