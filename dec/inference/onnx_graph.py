"""A model's `predict` as an ONNX graph, in operators and types that TensorRT takes too."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer
from torch import Tensor, nn

from dec.errors import DecError
from dec.geometry import Size
from dec.inference.onnx_operators import ExportableOperators
from dec.modeling import Model, Segmenter

OPSET = 18
_EXAMPLE_SIZE = (36, 438)  # for any size; thin, so that it is small even when fitted in a box
_BYTE, _FLOAT = ir.DataType.UINT8, ir.DataType.FLOAT


def trace(model: Model, size: Size | None, batch: bool = False) -> ir.Model:
    """A graph from "image", (N x) H x W x 3 RGB bytes, to "mask", (N x) H x W bytes.

    Args:
        size: of the image; None for any.
        batch: whether the first axis is one of any number of images.
    """
    axes = dict(enumerate(["batch"] * batch + ([] if size else ["height", "width"])))
    example = torch.zeros(*[1] * batch, *(size or _EXAMPLE_SIZE), 3, dtype=torch.uint8)
    networks = [x for x in model.modules() if isinstance(x, Segmenter)]
    with tempfile.TemporaryDirectory() as folder, quietly(), torch.no_grad():
        try:
            for network in networks:
                network.is_never_split = not size
            torch.onnx.export(
                _WholePredictor(model).eval(),
                (example,),
                file := str(Path(folder, "traced.onnx")),
                input_names=["image"],
                output_names=["mask"],
                dynamic_axes={"image": axes, "mask": axes},
                opset_version=OPSET,
                # torch.export reasons about sizes, which takes it minutes for the smallest model.
                dynamo=False,
            )
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            raise DecError(f"PyTorch cannot export this model to ONNX: {cause}") from None
        finally:
            for network in networks:
                network.is_never_split = False
        traced = ir.external_data.load_to_model(ir.load(file))
        fold_constants(traced)
    _bytes_only_at_the_ends(traced.graph)
    _replace_clips(traced.graph)
    traced.graph.outputs[0].shape = ir.Shape([*axes.values(), *(size or ())])
    return traced


class _WholePredictor(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        with ExportableOperators():
            return self.model.predict(
                image.permute(*((0, 3, 1, 2) if image.ndim == 4 else (2, 0, 1)))
            )


def fold_constants(model: ir.Model) -> None:
    """Weights too, however large: a quantiser passes over one that sits behind a Transpose."""
    of_weights = ("Transpose", "Cast", "Split", "Slice", "Reshape")
    optimizer.fold_constants(
        model, output_size_limit=2**24, should_fold=lambda node: node.op_type in of_weights or None
    )
    optimizer.remove_unused_nodes(model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    passes.DeduplicateInitializersPass()(model)  # the small ones
    passes.CommonSubexpressionEliminationPass()(model)


def _bytes_only_at_the_ends(graph: ir.Graph) -> None:
    """TensorRT has bytes only as inputs and outputs. Within, float32 holds them exactly."""
    for value in graph.initializers.values():
        if value.dtype == _BYTE and value.const_value is not None:
            value.const_value = ir.tensor(value.const_value.numpy().astype(np.float32))
            value.dtype = _FLOAT
    for node in graph:
        if node.op_type == "Cast" and node.attributes["to"].value == _BYTE:
            node.attributes["to"] = ir.AttrInt64("to", _FLOAT)
        for value in node.outputs:
            if value.dtype == _BYTE:
                value.type = ir.TensorType(_FLOAT)
    [image], [mask] = graph.inputs, graph.outputs
    readers, first = image.uses(), ir.node("Cast", [image], {"to": _FLOAT})
    for reader, index in readers:
        reader.replace_input_with(index, first.outputs[0])
    graph.insert_before(graph[0], first)
    mask.name = "class_indices"
    graph.append(last := ir.node("Cast", [mask], {"to": _BYTE}))
    graph.outputs[0] = last.outputs[0]
    graph.outputs[0].name, graph.outputs[0].type = "mask", ir.TensorType(_BYTE)


def _replace_clips(graph: ir.Graph) -> None:
    """TensorRT clips no integers, but takes their maximum and minimum."""
    for node in graph:
        if node.op_type == "Clip":
            value, low, high = [*node.inputs, None, None][:3]
            if low and high:
                graph.insert_before(node, raised := ir.node("Max", [value, low]))
                value = raised.outputs[0]
            last = ir.node("Min", [value, high]) if high else ir.node("Max", [value, low])
            ir.convenience.replace_nodes_and_values(
                graph, node, [node], [last], node.outputs, last.outputs
            )


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter and the quantiser warn of their own internals. The comparison decides anyway."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
