"""Batch norm over the batches of all processes.

PyTorch's SyncBatchNorm waits for the device in each layer, breaks the compiled graph there, and
refuses half-precision inputs when it keeps no running statistics, as in the teacher. It has to
allow for unequal batches. Ours are equal, which leaves one exchange in each direction.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

from dec.modeling.segmenter import BATCH_NORMS


class SharedBatchNorm(nn.BatchNorm2d):
    """Takes the place and the tensors of a batch norm, for N x C x ... inputs."""

    def __init__(self, norm: Any) -> None:
        super().__init__(
            norm.num_features, norm.eps, norm.momentum, norm.affine, norm.track_running_stats
        )
        for name, part in norm.state_dict(keep_vars=True).items():
            if "." not in name:
                setattr(self, name, part)
        for name, layer in norm.named_children():  # timm puts dropout and an activation inside
            self.add_module(name, layer)
        self.training, self.processes = norm.training, dist.get_world_size()

    def _check_input_dim(self, input: Tensor) -> None:
        """Any number of dimensions will do."""

    def forward(self, maps: Tensor) -> Tensor:
        if self.training and self.processes > 1:
            maps = self._shared(maps)
        elif self.training and maps.numel() == self.num_features:
            # While `unshared`, one image's pooled map. PyTorch refuses a single value.
            maps = super().forward(torch.cat([maps, maps]))[:1].clone()
        else:
            maps = super().forward(maps)
        for layer in self.children():
            maps = layer(maps)
        return maps

    def _shared(self: Any, maps: Tensor) -> Tensor:
        count = self.processes * maps.numel() // self.num_features
        with torch.no_grad():
            own = torch.stack(torch.var_mean(maps.float(), _pooled_axes(maps), correction=0))
            each = own.new_empty(2 * self.processes, self.num_features)
            dist.all_gather_into_tensor(each, own)
            spread, mean = torch.var_mean(each[1::2], 0, correction=0)
            variance = each[::2].mean(0) + spread
            if self.track_running_stats:
                self.num_batches_tracked.add_(1)
                rate = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
                self.running_mean.lerp_(mean, rate)
                self.running_var.lerp_(variance * (count / (count - 1)), rate)
        weight = self.weight if self.affine else torch.ones_like(mean)
        return _Normalize.apply(maps, weight, self.bias, mean, variance, self.eps, count)


def share_batch_norms(model: nn.Module) -> None:
    """In place. No weight's name changes."""
    for name, child in model.named_children():
        if isinstance(child, BATCH_NORMS):
            model.add_module(name, SharedBatchNorm(child))
        else:
            share_batch_norms(child)


@contextmanager
def unshared(model: nn.Module) -> Iterator[None]:
    """For work that the other processes may not get through."""
    norms = [norm for norm in model.modules() if isinstance(norm, SharedBatchNorm)]
    for norm in norms:
        norm.processes = 1
    try:
        yield
    finally:
        for norm in norms:
            norm.processes = dist.get_world_size()


class _Normalize(torch.autograd.Function):
    """Like plain batch norm, it keeps nothing but its input for the backward pass."""

    @staticmethod
    def forward(
        ctx: Any,
        maps: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        mean: Tensor,
        variance: Tensor,
        eps: float,
        count: int,
    ) -> Tensor:
        ctx.save_for_backward(maps, weight, mean, (variance + eps).rsqrt())
        ctx.count, ctx.has_bias = count, bias is not None
        return F.batch_norm(maps, mean, variance, weight, bias, eps=eps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, *per_channel = ctx.saved_tensors
        axes, shape = _pooled_axes(maps), (-1, *[1] * (maps.dim() - 2))
        weight, mean, inverse_deviation = (x.view(shape) for x in per_channel)
        standard = (maps - mean).mul_(inverse_deviation)
        of_weight, of_bias = (gradient * standard).sum(axes), gradient.sum(axes, dtype=mean.dtype)
        # Each input also moves the mean and the variance, and through them every process's loss.
        means = torch.stack([of_weight, of_bias]) / ctx.count
        dist.all_reduce(means)
        of_maps = torch.addcmul(means[1].view(shape), standard, means[0].view(shape))
        of_maps = of_maps.sub_(gradient).mul_(-weight * inverse_deviation).to(maps.dtype)
        return of_maps, of_weight, of_bias if ctx.has_bias else None, None, None, None, None


def _pooled_axes(maps: Tensor) -> list[int]:
    return [0, *range(2, maps.dim())]
