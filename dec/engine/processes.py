"""Sharing a step among processes."""

from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from dec.data.pool import Pool
from dec.distributed import local_size
from dec.engine.batch import Pass
from dec.errors import DecError
from dec.modeling import Segmenter
from dec.modeling.backbones import TimmBackbone
from dec.utils.threads import usable_cores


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
    # On a CPU they would take cores from the network, and on a Mac they cannot share the cache.
    if device.type != "cuda":
        return 0
    return min(usable_cores() // local_size(), 16)


def cache_shares(cfg: CfgNode, sources: Pool, target: Pool | None) -> tuple[float, float]:
    """This process's bytes of DATALOADER.CACHE_GB for each. The smaller, drawn as often, first."""
    capacity = cfg.DATALOADER.CACHE_GB * 1e9 / local_size()
    if target is None:
        return capacity, 0
    source_need, target_need = 4 * sources.sizes.prod(1).sum(), 3 * target.sizes.prod(1).sum()
    if target_need <= source_need:
        return max(capacity - target_need, 0), min(capacity, target_need)
    return min(capacity, source_need), max(capacity - source_need, 0)


def averaging_gradients(losses: "PassLosses") -> Any:
    """The same module, whose gradients are now averaged over the processes."""
    if comm.get_world_size() == 1:
        return losses
    # Looking for weights without a gradient costs time, so only where there may be some.
    model = losses.model
    may_skip = isinstance(model, Segmenter) and (
        isinstance(model.backbone, TimmBackbone)
        or max(model.backbone.output_shape()) not in model.cfg.MODEL.SEM_SEG_HEAD.IN_FEATURES
    )
    return DistributedDataParallel(losses, broadcast_buffers=False, find_unused_parameters=may_skip)


class PassLosses(nn.Module):
    """The losses of a `Pass`. DistributedDataParallel only sees what goes through `forward`."""

    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.model = model

    def forward(self, item: Pass) -> dict[str, Tensor]:
        if item.objective:
            return item.objective(self.model, item)
        return self.model.losses(item.images, item.labels, item.weights, item.feature_losses)
