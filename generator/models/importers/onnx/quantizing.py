"""ONNX's quantization. A QLinear operator becomes the float one between a dequantize and a quantize, and a
later pass makes one quantized operator of each such group."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np
from onnx import TensorProto

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.ops.block_products import Bits

from ...block_weights import BlockWeights
from ...errors import need
from ...graph import Graph, GraphNode, GraphTensor, constant
from .. import formulas, gathering, movement
from ..movement import axis_of, known
from . import arithmetic, layers, pooling, rearranging, reducing
from .operation import Converter, Operation
from .tensors import FORMATS, element_type

_QUANTIZED = {dsl.u8: dsl.qasymm8, dsl.s8: dsl.qasymm8_signed}


_NIBBLE_RANGES = {dsl.s4: (-8, 7), dsl.u4: (0, 15)}


def _quantization(
    dtype: dsl.DType, scale: GraphTensor, zero: GraphTensor | None, axis: int
) -> dsl.Quantization | None:
    """None unless the catalogue has a type for it."""
    need(scale.info.size and (not zero or zero.info.size), "its scale and zero point cannot be empty")
    if (
        dtype not in _QUANTIZED
        or (scale.rank > 1 and scale.info.size > 1)
        or scale.data is None
        or not (scale.data > 0).all()
        or (zero and zero.data is None)
    ):
        return None
    zero_points = np.unique(known(zero, "zero point")).tolist() if zero else [0]
    if len(zero_points) > 1:
        return None
    return dsl.Quantization(scale.data.ravel(), zero_points[0], axis if scale.info.size > 1 else -1)


def describe_ports(graph: Graph) -> None:
    """ONNX keeps scales in nodes, not in tensors. Give the model's caller those of its inputs and outputs."""
    producers, consumers = graph.producers(), graph.consumers()
    for tensor in graph.inputs:
        readings = {_dequantized_as(node, consumers) for node in consumers[tensor]}
        if len(readings) == 1 and (info := readings.pop()) and _has_one_scale(info):
            tensor.info = info
    for at, output in enumerate(graph.outputs):
        node = producers.get(output)
        while node and node.operator in (None, ops.transpose):
            node = producers.get(node.source)
        if node and node.operator is ops.quantize and _has_one_scale(node.result.info):
            graph.outputs[at] = graph.retype(output, node.result.dtype, node.result.quantization)


def _dequantized_as(
    node: GraphNode | None, consumers: Mapping[GraphTensor, list[GraphNode | None]]
) -> dsl.TensorInfo | None:
    """How `_dequantize` has described a tensor, if this node is that description."""
    if node is None or node.operator:
        return None
    is_dequantized = all(user and user.operator is ops.dequantize for user in consumers[node.result])
    return node.result.info if is_dequantized else None


def _has_one_scale(info: dsl.TensorInfo) -> bool:
    return info.quantization is not None and len(info.quantization.scales) == 1


def _along(
    graph: Graph, parameter: GraphTensor, x: GraphTensor, axis: int, dtype: dsl.DType = dsl.f32
) -> GraphTensor:
    """A scale or a zero point that broadcasts against `x`. A vector runs along `axis`."""
    if parameter.info.size == 1:
        parameter = graph.reshape(parameter, ())
    elif parameter.rank == 1:
        parameter = graph.reshape(parameter, (-1, *[1] * (x.rank - 1 - axis_of(axis, x.rank))))
    return movement.cast(graph, parameter, dtype)


def _dequantize(
    graph: Graph,
    x: GraphTensor,
    scale: GraphTensor,
    zero: GraphTensor | None,
    axis: int,
    dtype: dsl.DType | None = None,
) -> GraphTensor:
    dtype = dtype or scale.dtype
    if quantization := _quantization(x.dtype, scale, zero, axis):
        return formulas.dequantize(graph, graph.retype(x, _QUANTIZED[x.dtype], quantization), dtype)
    steps = movement.cast(graph, x, dsl.f32)
    steps = graph.apply(ops.sub, steps, _along(graph, zero, x, axis)) if zero else steps
    return movement.cast(graph, graph.apply(ops.mul, steps, _along(graph, scale, x, axis)), dtype)


def _quantize(
    graph: Graph,
    x: GraphTensor,
    scale: GraphTensor,
    zero: GraphTensor,
    axis: int,
    precision: dsl.DType = dsl.f32,
) -> GraphTensor:
    """It divides in `precision`."""
    quantization = _quantization(zero.dtype, scale, zero, axis)
    if quantization and precision == dsl.f32 and x.dtype.is_float:
        arguments = {"dtype": _QUANTIZED[zero.dtype], "quantization": quantization, "ties": "even"}
        return graph.retype(graph.apply(ops.quantize, x, **arguments), zero.dtype)
    need(zero.dtype.is_integer, f"it cannot quantize to {zero.dtype}")
    steps = graph.apply(ops.div, movement.cast(graph, x, precision), _along(graph, scale, x, axis, precision))
    whole = graph.apply(ops.round, movement.cast(graph, steps, dsl.f32))
    return graph.apply(ops.cast, graph.apply(ops.add, whole, _along(graph, zero, x, axis)), dtype=zero.dtype)


def _spread(op: Operation, parameter: GraphTensor) -> GraphTensor:
    """The scale or the zero point of a quantization node. One for each block is repeated over its block."""
    x, block = op[0], op.attribute("block_size", 0)
    if parameter.info.size == 1:
        return parameter
    axis = op.axis(1)
    if not block:
        wanted: tuple[int, ...] = (x.shape[axis],)
    else:
        need(block > 0, "its block_size cannot be negative")
        wanted = (*x.shape[:axis], -(-x.shape[axis] // block), *x.shape[axis + 1 :])
    need(
        parameter.shape == wanted,
        f"with its axis and block_size, its scale and zero point need shape {wanted}, not {parameter.shape}",
    )
    if not block:
        return parameter
    entries = np.arange(movement.range_length(0, x.shape[axis], 1)) // block
    return gathering.take(op.graph, parameter, constant(entries, dsl.s32), axis)


def _quantize_linear(op: Operation) -> GraphTensor:
    op.ignore("saturate")  # it is for 8-bit floats, which are refused
    code, zero = op.attribute("output_dtype"), op.optional(2)
    zero = zero or constant(0, element_type(code) if code else dsl.u8)
    need(not code or element_type(code) == zero.dtype, "its output_dtype must be the type of its zero point")
    # With no precision named it divides in f32 as ONNX Runtime does, whatever the type of the scale.
    precision = op.choice("precision", (0, TensorProto.FLOAT, TensorProto.FLOAT16), 0) or TensorProto.FLOAT
    stored = FORMATS.get(code) or zero.format
    scale, zero = _spread(op, op[1]), _spread(op, zero)
    steps = _quantize(op.graph, op[0], scale, zero, op.attribute("axis", 1), element_type(precision))
    if stored is None:
        return steps
    low, high = (constant(end, steps.dtype) for end in _NIBBLE_RANGES[stored])
    steps = op.graph.apply(ops.minimum, op.graph.apply(ops.maximum, steps, low), high)
    steps.format = stored
    return steps


def _dequantize_linear(op: Operation) -> GraphTensor:
    code, zero = op.attribute("output_dtype"), op.optional(2)
    scale, zero = _spread(op, op[1]), zero and _spread(op, zero)
    dtype = element_type(code) if code else None
    real = _dequantize(op.graph, op[0], scale, zero, op.attribute("axis", 1), dtype)
    real.blocks = _as_blocks(op) if real.data is not None and not real.quantized else None
    return real


def _as_blocks(op: Operation) -> BlockWeights | None:
    """Of a constant matrix that has blocks, or a zero point for each row."""
    if op[0].rank != 2 or op[0].dtype not in _QUANTIZED or op[1].info.size == 1:
        return None
    steps, scales = known(op[0], "input"), known(op[1], "scale")
    zero_points = known(op[2], "zero point") if op.optional(2) else np.zeros(scales.shape)
    block = op.attribute("block_size", 0)
    axis = op.axis(1) if block else 1 - op.axis(1)
    if block % 2 and op[0].format:
        return None

    def by_row(values: Array) -> Array:
        return values.reshape(-1, 1) if values.ndim == 1 else values if axis else values.T

    bits: Bits = 4 if op[0].format else 8
    weights = BlockWeights.of(
        by_row(steps), by_row(scales), by_row(zero_points), bits, block or steps.shape[axis]
    )
    return weights._replace(axis=axis - 2)


def _requantized(
    op: Operation, convert: Converter, reals: list[GraphTensor | None], at: int, axis: int = 1
) -> GraphTensor:
    """The float operator on `reals`, quantized by the operands from `at`."""
    scale, zero = op[at], op.optional(at + 1) or constant(0, op[0].dtype)
    return _quantize(op.graph, op.on(reals).run(convert)[0], scale, zero, axis)


def _real(op: Operation, at: int, axis: int = 1) -> GraphTensor:
    return _dequantize(op.graph, op[at], op[at + 1], op.optional(at + 2), axis, dsl.f32)


def _bias(op: Operation, at: int) -> GraphTensor | None:
    bias = op.optional(at)
    return bias and _dequantize(op.graph, bias, op.graph.apply(ops.mul, op[1], op[4]), None, -1)


def _unary(convert: Converter, op: Operation) -> GraphTensor:
    return _requantized(op, convert, [_real(op, 0)], 3)


def _pool(convert: Converter, op: Operation) -> GraphTensor:
    if not op.attribute("channels_last"):
        return _unary(convert, op)
    op.operands[0] = layers.channels_first(op.graph, op[0])
    return layers.channels_last(op.graph, _unary(convert, op))


def _softmax(op: Operation) -> GraphTensor:
    """Its attribute opset says which Softmax it stands for. Its axis is the last by default in either."""
    op.opset = op.attribute("opset")
    return _unary(partial(reducing.softmax, ops.softmax, old_default_axis=-1), op)


def _binary(convert: Converter, op: Operation) -> GraphTensor:
    return _requantized(op, convert, [_real(op, 0, -2), _real(op, 3, -1)], 6, -2)


def _conv(op: Operation) -> GraphTensor:
    return _requantized(op, layers.CONVERTERS["Conv"], [_real(op, 0), _real(op, 3, 0), _bias(op, 8)], 6)


def _gemm(op: Operation) -> GraphTensor:
    """Its alpha scales the bias too. Without a scale for it, the output is floats."""
    bias = _bias(op, 6)
    bias = bias and formulas.scaled(op.graph, bias, op.attribute("alpha", 1))
    reals = [_real(op, 0), _real(op, 3, 0 if op.attribute("transB") else 1), bias]
    if op.optional(7):
        return _requantized(op, layers.CONVERTERS["Gemm"], reals, 7)
    return op.on(reals).run(layers.CONVERTERS["Gemm"])[0]


def _concat(op: Operation) -> GraphTensor:
    reals: list[GraphTensor | None] = [_real(op, at) for at in range(2, len(op.operands), 3)]
    need(reals, "it has nothing to join")
    joined = op.on(reals).run(rearranging.CONVERTERS["Concat"])[0]
    return _quantize(op.graph, joined, op[0], op.optional(1) or constant(0, op[2].dtype), 1)


CONVERTERS: dict[str, Converter] = {
    "DequantizeLinear": _dequantize_linear,
    "QLinearConv": _conv,
    "QLinearMatMul": partial(_binary, layers.CONVERTERS["MatMul"]),
    "QuantizeLinear": _quantize_linear,
}
# What ONNX Runtime's quantizer writes beside those, in the domain com.microsoft.
EXTENSIONS: dict[str, Converter] = {
    "DequantizeLinear": _dequantize_linear,
    "QGemm": _gemm,
    "QLinearAdd": partial(_binary, arithmetic.CONVERTERS["Add"]),
    "QLinearAveragePool": partial(_pool, pooling.CONVERTERS["AveragePool"]),
    "QLinearConcat": _concat,
    "QLinearGlobalAveragePool": partial(_pool, reducing.CONVERTERS["GlobalAveragePool"]),
    "QLinearLeakyRelu": partial(_unary, arithmetic.CONVERTERS["LeakyRelu"]),
    "QLinearMul": partial(_binary, arithmetic.CONVERTERS["Mul"]),
    "QLinearSigmoid": partial(_unary, arithmetic.CONVERTERS["Sigmoid"]),
    "QLinearSoftmax": _softmax,
    "QuantizeLinear": _quantize_linear,
}
