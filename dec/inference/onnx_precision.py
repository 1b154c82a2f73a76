"""An exported graph's networks in float16 or int8. Sizes, windows and filters stay as they are."""

import copy
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxruntime import quantization
from torch import Tensor, nn

from dec.inference.onnx_graph import fold_constants, quietly
from dec.inference.predictor import Predictor
from dec.modeling import Model
from dec.utils.console import track

_FEWEST_CHANNELS = 32  # of a layer in int8: first layers and classifiers gain little and lose much
_BALANCE = 0.5  # SmoothQuant's alpha


def to_float16(model: ir.Model) -> None:
    """All from each network's first layer to its last. Bytes go in and out as before."""
    layers = [node for node in model.graph if max(_channels(node)) > 1]
    inside = _reached(layers, ir.Node.successors) & _reached(layers, ir.Node.predecessors)
    passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
    halves = {x for node in inside for x in node.outputs if x.dtype == ir.DataType.FLOAT}
    for node in list(model.graph):
        for index, value in enumerate(node.inputs):
            wants_half = node in inside and not (node.op_type == "Resize" and index)  # its scales
            if value and value.dtype == ir.DataType.FLOAT and wants_half != (value in halves):
                to = ir.DataType.FLOAT16 if wants_half else ir.DataType.FLOAT
                model.graph.insert_before(node, cast := ir.node("Cast", [value], {"to": to}))
                node.replace_input_with(index, cast.outputs[0])
        if node.op_type == "Cast" and node.outputs[0] in halves:
            node.attributes["to"] = ir.AttrInt64("to", ir.DataType.FLOAT16)
    for value in halves:
        value.type = ir.TensorType(ir.DataType.FLOAT16)
    with quietly():
        fold_constants(model)


def in_int8(model: ir.Model, inputs: Sequence[np.ndarray]) -> ir.Model:
    """With ranges calibrated on these inputs. They are symmetric, as TensorRT needs them."""
    with tempfile.TemporaryDirectory() as folder, quietly():
        file = Path(folder, "model.onnx")
        ir.save(model, file)
        # It folds batch norm into the convolutions.
        quantization.quant_pre_process(file, file, skip_symbolic_shape=True)
        model = ir.load(file)
        _name_nodes(model)
        ir.save(model, file)
        layers = [x.name for x in model.graph if _suits_int8(x)]
        quantization.quantize_static(
            file,
            file,
            _Calibration(inputs),
            per_channel=True,
            op_types_to_quantize=["MatMul", "Conv"],
            nodes_to_quantize=layers,
            extra_options={
                "ActivationSymmetric": True,
                "QuantizeBias": False,  # TensorRT takes no int32 there, and ONNX Runtime does it
                "OpTypesToExcludeOutputQuantization": ["MatMul"],
            },
        )
        return ir.load(file)


def smoothed(model: Model, images: Sequence[np.ndarray]) -> Model:
    """A copy that computes the same, with the outliers of its linear layers' inputs evened out.

    This is SmoothQuant (Xiao et al., 2023). A few of a transformer's channels are far larger than
    the rest, which would have few of the 255 levels left.
    """
    model, peaks = copy.deepcopy(model), dict[nn.Linear, Tensor]()

    def note(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[layer] = peak.maximum(peaks.get(layer, peak))

    hooks = [x.register_forward_pre_hook(note) for x in model.modules() if isinstance(x, nn.Linear)]
    for image in track(images, "measuring outliers", len(images)) if hooks else ():
        Predictor(model, mixed=False)(image)
    for hook in hooks:
        hook.remove()
    for layer, peak in peaks.items():
        weights = layer.weight.detach()
        gain = weights.abs().amax(0).clamp(min=1e-5) ** (1 - _BALANCE)
        gain /= peak.clamp(min=1e-5) ** _BALANCE
        weights /= gain
        layer.register_forward_pre_hook(lambda _, inputs, gain=gain: inputs[0] * gain)
    return model


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray]) -> None:
        self.feeds = ({"image": x} for x in track(inputs, "calibrating", len(inputs)))

    def get_next(self) -> Any:
        return next(self.feeds, None)


def _suits_int8(node: ir.Node) -> bool:
    """Of attention, the queries times the keys. Most of its weights would round to zero."""
    is_attention = node.op_type == "MatMul" and any(
        later.op_type == "Softmax" for later in node.successors()
    )
    return is_attention or min(_channels(node)) >= _FEWEST_CHANNELS


def _channels(node: ir.Node) -> tuple[int, ...]:
    """The two widths of a linear layer or a convolution; zeros for any other operator."""
    is_layer = node.op_type in ("MatMul", "Conv", "ConvTranspose")
    weights = node.inputs[1] if is_layer else None
    if weights is None or weights.const_value is None or node.attributes.get_int("group", 1) > 1:
        return 0, 0
    shape = tuple(weights.const_value.shape.numpy())
    return shape[:2] if node.op_type != "MatMul" or len(shape) == 2 else (0, 0)


def _reached(
    starts: Iterable[ir.Node], neighbours: Callable[[ir.Node], Iterable[ir.Node]]
) -> set[ir.Node]:
    """Along maps alone: not through their sizes, nor through a mask to the next network."""
    found, waiting = set[ir.Node](), list(starts)
    while waiting:
        if (node := waiting.pop()) not in found and node.op_type not in ("Shape", "ArgMax"):
            found.add(node)
            waiting += neighbours(node)
    return found


def _name_nodes(model: ir.Model) -> None:
    for number, node in enumerate(model.graph):
        node.name = f"{node.op_type}_{number}"
