"""Convolutions of the DAFormer head that a CPU computes faster in another form."""

from typing import Any

import torch
import torch.nn.functional as F
from detectron2.layers import Conv2d
from torch import Tensor


class DilatedDepthwise(Conv2d):
    """On a CPU, a dilated depthwise convolution has no fast kernel, and took most of a step."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.device.type != "cpu" or torch.jit.is_tracing():
            return super().forward(maps)
        if torch.is_autocast_enabled("cpu"):
            maps = maps.to(torch.get_autocast_dtype("cpu"))
        step = self.dilation[0]
        weight = self.weight.to(maps.dtype).repeat(step, 1, 1, 1)
        maps = _ByRows.apply(maps.permute(0, 2, 3, 1), weight, step).permute(0, 3, 1, 2)
        return self.activation(self.norm(maps))


class _ByRows(torch.autograd.Function):
    """A depthwise 3x3 convolution of N x H x W x C maps with dilation d, as d plain ones.

    Each takes every d-th row, with d neighbouring pixels as the channels of one. Those parts stay
    in the cache, and the backward pass keeps only the maps, which a head's branches share.
    """

    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, step: int) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.step, result = step, maps.new_empty(maps.shape)
        for row in range(min(step, maps.shape[1])):
            part = F.conv2d(_folded(maps, row, step), weight, padding=1, groups=len(weight))
            _unfold_into(result, row, step, part)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (maps, weight), step = ctx.saved_tensors, ctx.step
        of_maps, of_weight = maps.new_empty(maps.shape), []
        plain = None, [1, 1], [1, 1], [1, 1], False, [0, 0], len(weight), [True, True, False]
        for row in range(min(step, maps.shape[1])):
            parts = _folded(gradient, row, step), _folded(maps, row, step)
            of_part, share, _ = torch.ops.aten.convolution_backward(*parts, weight, *plain)
            _unfold_into(of_maps, row, step, of_part)
            of_weight.append(share)
        return of_maps, torch.stack(of_weight).sum(0), None


def _folded(maps: Tensor, row: int, step: int) -> Tensor:
    """N x dC x H/d x W/d, channels last."""
    rows = F.pad(maps[:, row::step], (0, 0, 0, -maps.shape[2] % step)).contiguous()
    return rows.view(*rows.shape[:2], -1, step * maps.shape[3]).permute(0, 3, 1, 2)


def _unfold_into(maps: Tensor, row: int, step: int, part: Tensor) -> None:
    rows = part.permute(0, 2, 3, 1).reshape(len(part), part.shape[2], -1, maps.shape[3])
    maps[:, row::step] = rows[:, :, : maps.shape[2]]


class Winograd(Conv2d):
    """A 3x3 convolution that trains on a CPU with 4 products in 9 (Winograd's F(2x2, 3x3))."""

    def forward(self, maps: Tensor) -> Tensor:
        trains = self.norm.training and maps.device.type == "cpu"  # the student, or the teacher
        if not trains or maps.shape[2] % 2 or maps.shape[3] % 2:
            return super().forward(maps)
        maps = _winograd(maps.permute(0, 2, 3, 1), self.weight).permute(0, 3, 1, 2)
        return self.activation(self.norm(maps))


def _winograd(maps: Tensor, weight: Tensor, axis: int = 1) -> Tensor:
    """The convolution of N x H x W x C maps, along this axis and those after it.

    A pair of pixels and the kernel's three taps are the coefficients of two polynomials. Their
    product has four coefficients, which follow from its values at 0, 1, -1 and infinity.
    """
    if axis == 3:
        return F.linear(maps.contiguous(), weight.flatten(1))
    even, odd = maps.unflatten(axis, (-1, 2)).unbind(axis + 1)
    before, middle, after = weight.split(1, dim=axis + 1)
    first, last = _winograd(even, after, axis + 1), _winograd(odd, before, axis + 1)
    plus = _winograd(even + odd, (before + middle + after) / 2, axis + 1)
    minus = _winograd(even - odd, (before - middle + after) / 2, axis + 1)
    # The first and the last coefficient belong to the neighbouring pairs.
    later_axes = [0, 0] * (3 - axis)
    even = plus - minus - last + F.pad(last, [*later_axes, 1, -1])
    odd = plus + minus - first + F.pad(first, [*later_axes, -1, 1])
    return torch.stack([even, odd], dim=axis + 1).flatten(axis, axis + 1)
