"""Sharing a step among processes."""

from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from dec.engine.batch import Pass
from dec.errors import DecError
from dec.modeling import Segmenter
from dec.parallel import usable_cores


def own_positions(cfg: CfgNode) -> range:
    """This process's part of the global batch."""
    size, left_over = divmod(cfg.SOLVER.IMS_PER_BATCH, comm.get_world_size())
    if left_over:
        raise DecError(
            f"SOLVER.IMS_PER_BATCH ({cfg.SOLVER.IMS_PER_BATCH}) must be a multiple of the number "
            f"of GPUs ({comm.get_world_size()})."
        )
    return range(comm.get_rank() * size, (comm.get_rank() + 1) * size)


def loader_workers(cfg: CfgNode, device: torch.device) -> int:
    if cfg.DATALOADER.NUM_WORKERS >= 0:
        return cfg.DATALOADER.NUM_WORKERS
    if device.type == "cpu":  # workers would take their cores from the network
        return 0
    return min(usable_cores() // comm.get_local_size(), 16)


def pass_runner(model: Segmenter) -> Any:
    """A module that gives the losses of a `Pass`, and averages the gradients over the processes."""
    if comm.get_world_size() == 1:
        return _Losses(model)
    return DistributedDataParallel(_Losses(model), broadcast_buffers=False)


class _Losses(nn.Module):
    """DistributedDataParallel only sees what goes through `forward`."""

    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.model = model

    def forward(self, item: Pass) -> dict[str, Tensor]:
        return self.model.losses(item.images, item.labels, item.weights, item.feature_losses)
