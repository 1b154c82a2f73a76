"""What TensorRT 10.15's parser takes, by docs/operators.md of github.com/onnx/onnx-tensorrt.

The list is cut down to the operators that a segmenter may need.
"""

import onnx
from onnx import TensorProto

FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}
BOOL = {TensorProto.BOOL}
_TYPES = {
    "AveragePool BatchNormalization Ceil Clip Conv ConvTranspose Erf Exp Floor Gemm "
    "GlobalAveragePool InstanceNormalization LayerNormalization Log LogSoftmax MatMul MaxPool "
    "QuantizeLinear Reciprocal Resize Sigmoid Softmax Sqrt": FLOATS,
    "Abs Add ArgMax Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Neg Pad Pow "
    "Range ReduceLogSumExp ReduceMax ReduceMean ReduceSum Relu ScatterElements Sub": NUMBERS,
    "Concat Constant ConstantOfShape Expand Flatten Gather Identity Reshape Shape Slice Split "
    "Squeeze Tile Transpose Unsqueeze Where": NUMBERS | BOOL,
    "And Not Or Xor": BOOL,
    "Cast": NUMBERS | BOOL | {TensorProto.UINT8},
    "DequantizeLinear": {TensorProto.INT8},
}
TYPES = {name: types for names, types in _TYPES.items() for name in names.split()}


def refusals(file):
    """A line on each operator, type or attribute of an ONNX file that is not on the list."""
    model = onnx.shape_inference.infer_shapes(onnx.load(file))
    graph, found = model.graph, set()
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    types = {x.name: x.type.tensor_type.elem_type for x in [*graph.value_info, *graph.input]}
    types |= {x.name: x.data_type for x in graph.initializer}
    found |= {f"bytes in {x}" for x in types if types[x] == TensorProto.UINT8 and x != "image"}
    for node in graph.node:
        kind, options = node.op_type, {x.name: x for x in node.attribute}
        if node.domain or kind not in TYPES:
            found.add(f"the operator {kind}")
        elif node.input and types[node.input[0]] not in TYPES[kind]:
            found.add(f"{kind} of {TensorProto.DataType.Name(types[node.input[0]])}")
        smooths = "antialias" in options and options["antialias"].i  # a quantiser may write its 0
        if kind == "Resize" and (smooths or options["mode"].s == b"cubic"):
            found.add("a cubic or antialiased Resize")
        if kind.startswith("Reduce") and not set(node.input[1:]) <= set(constants):
            found.add(f"{kind} along computed axes")
        if kind.endswith("uantizeLinear") and any(constants[x].any() for x in node.input[2:]):
            found.add("a zero point")
    return sorted(found)
