"""Stand-ins, while a model is traced, for what ONNX or TensorRT lacks or would get wrong."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class ExportableOperators(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _STAND_INS.get(func, func)(*args, **(kwargs or {}))


def _floor_divide(dividend: Any, divisor: Any) -> Tensor:
    """The exporter's `//` rounds towards zero, so `-(-a // b)` would not round up."""
    return torch.div(dividend, divisor, rounding_mode="floor")


def _float(size: Any) -> Tensor:
    return size.float() if isinstance(size, Tensor) else torch.tensor(float(size))


def _unflatten(tensor: Tensor, dim: int, sizes: Sequence[Any]) -> Tensor:
    """After the exporter's own, sizes stay those of the example."""
    return tensor.reshape(*tensor.shape[:dim], *sizes, *tensor.shape[dim:][1:])


def _log_add_exp(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first, second]).logsumexp(0)


def _attention(*inputs: Any, **options: Any) -> Tensor:
    """The exporter's own computes the scale in the graph, and applies it twice."""
    if len(inputs) != 3 or any(isinstance(x, Tensor) or x for x in options.values()):
        return F.scaled_dot_product_attention(*inputs, **options)
    queries, keys, values = inputs
    logits = (queries * int(queries.shape[-1]) ** -0.5) @ keys.transpose(-2, -1)
    return logits.softmax(-1) @ values


def _interpolate(maps: Tensor, size: Any = None, **options: Any) -> Tensor:
    if options["mode"] == "bicubic" and options["antialias"] and not options["align_corners"]:
        # A ViT resizes its position embedding so. TensorRT has no antialiasing.
        rows, columns = map(_bicubic_weights, map(int, maps.shape[2:]), size)
        return rows @ (maps @ columns.transpose(0, 1))
    if options["mode"] in ("nearest", "nearest-exact") and size is not None and maps.ndim == 4:
        return _nearest(maps, size, centred=options["mode"] == "nearest-exact")
    return F.interpolate(maps, size, **options)


def _bicubic_weights(old: int, new: Any) -> Tensor:
    """new x old weights of Pillow's kernel, which PyTorch has with antialiasing."""
    step = old / _float(new)
    centres = (torch.arange(new).float()[:, None] + 0.5) * step
    distance = ((torch.arange(old) + 0.5 - centres).abs() / step.clamp(min=1)).clamp(max=2)
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    weights = torch.where(distance < 1, near, far)
    return weights / weights.sum(1, keepdim=True)


def _nearest(maps: Tensor, size: Sequence[Any], centred: bool) -> Tensor:
    """With PyTorch's own arithmetic. ONNX's rounds differently, which moves whole rows."""
    for axis, new in enumerate(size, start=2):
        old = maps.shape[axis]
        step = _float(old) / _float(new)
        places = (torch.arange(new).float() + 0.5 * centred) * step
        maps = maps.index_select(axis, places.long().clamp(max=old - 1))
    return maps


_STAND_INS: dict[Any, Callable[..., Any]] = {
    Tensor.__floordiv__: _floor_divide,
    Tensor.mT.__get__: lambda x: x.transpose(-2, -1),  # type: ignore[attr-defined]
    Tensor.unflatten: _unflatten,
    torch.logaddexp: _log_add_exp,
    F.scaled_dot_product_attention: _attention,
    F.interpolate: _interpolate,
}
