"""Operators that PyTorch's ONNX exporter lacks, or translates to something slightly different.

The exporter chooses among translations by their annotations, and passes arguments by name.
"""

from collections.abc import Sequence
from typing import Any

import torch
from onnxscript import INT32
from onnxscript import opset18 as op

OPSET = op.version


def _view_as(self: Any, dtype: int) -> Any:
    """ONNX cannot reinterpret memory. For booleans as bytes, a cast is the same."""
    return op.Cast(self, to=dtype)


def _look_up(self: Any, indices: Sequence[INT32]) -> Any:
    """The exporter's own takes no 32-bit indices."""
    [rows] = indices
    return op.Gather(self, rows)


def _global_mean(self: Any, output_size: Sequence[int]) -> Any:
    """For channels-last maps, the exporter's own is a loop over sequences."""
    if any(side != 1 for side in output_size):
        raise NotImplementedError("adaptive pooling to more than one cell")
    return op.GlobalAveragePool(self)


def _smooth_bicubic(self: Any, output_size: Sequence[int], align_corners: bool) -> Any:
    """A ViT resizes its position embedding so. With antialiasing, PyTorch has Pillow's kernel."""
    sizes: Any = op.Constant(value_ints=[*self.shape[:2], *output_size])
    return op.Resize(
        self,
        sizes=sizes,
        mode="cubic",
        antialias=1,
        cubic_coeff_a=-0.5,
        exclude_outside=1,
        coordinate_transformation_mode="align_corners" if align_corners else "half_pixel",
    )


TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.view.dtype: _view_as,
    torch.ops.aten.index.Tensor: _look_up,
    torch.ops.aten.adaptive_avg_pool2d.default: _global_mean,
    torch.ops.aten._upsample_bicubic2d_aa.default: _smooth_bicubic,
}
