"""A network that a method trains beside the student, such as a discriminator."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor, nn

from dec.device import choose_device, mixed_precision
from dec.engine.methods import Method
from dec.engine.optimizer import build_schedule
from dec.engine.updates import Updater

_STATEFUL = ("network", "optimizer", "schedule", "updater")


class AuxiliaryNetwork:
    """It has its own Adam, on the student's schedule, and is frozen outside its own `update`.

    So the student's losses may pass through it without moving it.
    """

    def __init__(
        self,
        cfg: CfgNode,
        network: nn.Module,
        rate: float,
        betas: Sequence[float],
        decay: float = 0,
    ) -> None:
        self._device, self._mixed = choose_device(cfg.MODEL.DEVICE), cfg.SOLVER.AMP.ENABLED
        self.network: Any = network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimizer = torch.optim.Adam(
            network.parameters(), rate, (betas[0], betas[1]), weight_decay=decay, fused=True
        )
        self.updater = Updater(self.optimizer, self._device, self._mixed)
        self.schedule = build_schedule(cfg, self.optimizer)
        network.requires_grad_(False)

    def update(self, losses_of: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Take a step on the sum of some losses, and return them. Their inputs must be detached."""
        self.network.requires_grad_(True)
        with mixed_precision(self._device, self._mixed):
            losses = losses_of()
        self.updater.backward(losses.values())
        if comm.get_world_size() > 1:
            self._average_gradients()
        self.updater.step()
        self.schedule.step()
        self.network.requires_grad_(False)
        return {name: loss.detach() for name, loss in losses.items()}

    def _average_gradients(self) -> None:
        parameters = list(self.network.parameters())
        # A part that no process used keeps no gradient, and Adam leaves it alone.
        used = torch.tensor([x.grad is not None for x in parameters], device=self._device).int()
        dist.all_reduce(used)
        for parameter, count in zip(parameters, used.tolist(), strict=True):
            if count:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
                dist.all_reduce(parameter.grad.div_(comm.get_world_size()))


class AdversarialMethod(Method):
    """A method without a teacher, whose `discriminators` go into the checkpoints."""

    needs_pseudo_labels = False
    discriminators: AuxiliaryNetwork

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self.discriminators, name).state_dict() for name in _STATEFUL}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in _STATEFUL:
            getattr(self.discriminators, name).load_state_dict(state.get(name, {}))
