"""From losses to an optimiser's step, in any precision."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from dec.device import gradient_scaler


class Updater:
    """Takes any number of backward passes, and then one step.

    In float16, small gradients would round to zero, so all passes of a step scale their losses by
    one factor. A step in which a gradient overflows changes no weight, and halves the factor.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, device: torch.device, mixed: bool) -> None:
        self.optimizer, self.scaler = optimizer, gradient_scaler(device, mixed)
        if self.scaler.is_enabled():
            _start_momentum(optimizer)

    def backward(self, losses: Iterable[Tensor], share: float = 1.0) -> None:
        self.scaler.scale(share * torch.stack(list(losses)).sum()).backward()

    def step(self) -> None:
        self.scaler.step(self.optimizer)  # a fused optimiser skips without waiting for the device
        self.scaler.update()
        self.optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return self.scaler.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:  # it is empty if the run began in another precision
            self.scaler.load_state_dict(state)


def _start_momentum(optimizer: torch.optim.Optimizer) -> None:
    """If its first step is skipped, PyTorch's fused SGD keeps uninitialised memory as momentum."""
    for group in optimizer.param_groups:
        for parameter in group["params"] if group.get("momentum") else []:
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
