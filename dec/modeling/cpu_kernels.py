"""oneDNN in place of MKL, for the matrix products of transformers that predict on a CPU.

PyTorch gives MKL the fused attention, and the linear layers in float32. On an AMD processor,
oneDNN does both in half the time.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_WEIGHTS_AT_ONCE = 2**20  # of attention: they stay in the cache, and memory grows linearly
_TYPES = (torch.float32, torch.bfloat16)
_FEW_KEYS = 128  # with fewer, a call for each head costs more than it saves


def quick_products(device: torch.device) -> AbstractContextManager[object]:
    """Within it, results are the same up to rounding. It does nothing where there is no gain."""
    helps = (
        device.type == "cpu"
        and not torch.is_grad_enabled()
        and not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and not torch.cpu._is_amx_tile_supported()  # PyTorch has kernels of its own for those
    )
    return _OneDnn() if helps else nullcontext()


class _OneDnn(TorchFunctionMode):
    def __init__(self) -> None:
        self._packed: dict[tuple[Tensor, torch.dtype], Tensor] = {}  # for the windows that follow

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.linear and not kwargs and isinstance(args[1], nn.Parameter):
            return self._layer(*args)
        if func is F.scaled_dot_product_attention and _is_plain_and_long(args, kwargs):
            attended = _attention(*map(_autocast, args))
            return func(*args) if attended is None else attended
        return func(*args, **kwargs)

    def _layer(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        inputs = _autocast(inputs)
        if inputs.dtype not in _TYPES:
            return F.linear(inputs, weight, bias)
        if (key := (weight, inputs.dtype)) not in self._packed:
            rows = inputs.numel() // inputs.shape[-1]
            self._packed[key] = torch.ops.mkldnn._reorder_linear_weight(_autocast(weight), rows)
        return _linear(inputs, self._packed[key], _autocast(bias))


def _is_plain_and_long(args: Sequence[Tensor], options: dict[str, Any]) -> bool:
    """Whether attention has many keys, and no mask, dropout or scale of its own."""
    is_plain = len(args) == 3 and not any(isinstance(x, Tensor) or x for x in options.values())
    keys = args[1] if is_plain else torch.empty(0)
    return keys.ndim == 4 and keys.shape[2] >= _FEW_KEYS and keys.dtype in _TYPES


def _autocast(tensor: Any) -> Any:
    if tensor is None or not torch.is_autocast_enabled("cpu"):
        return tensor
    return tensor.to(torch.get_autocast_dtype("cpu"))


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _product(left: Tensor, right: Tensor) -> Tensor:
    # With gaps between the rows of a weight, oneDNN takes a kernel that is far slower.
    return _linear(left, right.T.contiguous()) if left.dtype == torch.float32 else left @ right


def _attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor | None:
    """Of N x heads x L x C inputs, a head at a time. None if a weight overflows.

    A softmax would take as long as both products, so it is taken apart. Centred keys make the mean
    of a row's logits 0, in place of its largest, and a column of ones sums its weights. That sum is
    at least 1, so weights that underflow do not matter.
    """
    count, heads, length, width = queries.shape
    rows = max(_WEIGHTS_AT_ONCE // keys.shape[2], 64)
    queries = queries * (width**-0.5 * math.log2(math.e))
    keys, values = keys - keys.mean(2, keepdim=True), F.pad(values, (0, 1), value=1)
    sums = queries.new_empty(count, length, heads, values.shape[3])  # as its callers need it
    for image, head, at in product(range(count), range(heads), range(0, length, rows)):
        weights = _product(queries[image, head, at : at + rows], keys[image, head].T).exp2_()
        sums[image, at : at + rows, head] = _product(weights, values[image, head])
    return (sums[..., :-1] / sums[..., -1:]).transpose(1, 2) if sums.sum().isfinite() else None
