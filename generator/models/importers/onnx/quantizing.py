"""ONNX's quantization. A QLinear operator becomes the float one between a dequantize and a quantize, and a
later pass makes one quantized operator of each such group."""

from __future__ import annotations

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import need
from ...graph import Graph, Tensor, constant
from .. import formulas, movement
from ..movement import axis_of, known
from . import layers
from .operation import Converter, Operation
from .tensors import element_type

_QUANTIZED = {dsl.u8: dsl.qasymm8, dsl.s8: dsl.qasymm8_signed}


def _quantization(dtype: dsl.DType, scale: Tensor, zero: Tensor | None, axis: int) -> dsl.Quantization | None:
    """None unless the catalogue has a type for it."""
    need(scale.rank <= 1, "quantization in blocks is not supported")
    if (
        dtype not in _QUANTIZED
        or scale.data is None
        or not (scale.data > 0).all()
        or (zero and zero.data is None)
    ):
        return None
    zero_points = np.unique(known(zero, "zero point")).tolist() if zero else [0]
    if len(zero_points) > 1:
        return None
    return dsl.Quantization(scale.data, zero_points[0], axis if scale.info.size > 1 else -1)


def _along(graph: Graph, parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    """As f32, to broadcast along an axis of `x`."""
    shape = () if parameter.info.size == 1 else (-1, *[1] * (x.rank - 1 - axis_of(axis, x.rank)))
    return movement.cast(graph, graph.reshape(parameter, shape), dsl.f32)


def _dequantize(graph: Graph, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    if quantization := _quantization(x.dtype, scale, zero, axis):
        return formulas.dequantize(graph, graph.retype(x, _QUANTIZED[x.dtype], quantization), scale.dtype)
    steps = movement.cast(graph, x, dsl.f32)
    steps = graph.apply(ops.sub, steps, _along(graph, zero, x, axis)) if zero else steps
    return movement.cast(graph, graph.apply(ops.mul, steps, _along(graph, scale, x, axis)), scale.dtype)


def _quantize(graph: Graph, x: Tensor, scale: Tensor, zero: Tensor, axis: int) -> Tensor:
    if quantization := _quantization(zero.dtype, scale, zero, axis):
        arguments = {"dtype": _QUANTIZED[zero.dtype], "quantization": quantization, "ties": "even"}
        return graph.retype(graph.apply(ops.quantize, x, **arguments), zero.dtype)
    need(zero.dtype.is_integer, f"it cannot quantize to {zero.dtype}")
    steps = graph.apply(ops.div, movement.cast(graph, x, dsl.f32), _along(graph, scale, x, axis))
    moved = graph.apply(ops.add, graph.apply(ops.round, steps), _along(graph, zero, x, axis))
    return graph.apply(ops.cast, moved, dtype=zero.dtype)


def _quantize_linear(op: Operation) -> Tensor:
    need(not op.attribute("block_size"), "quantization in blocks is not supported")
    dtype = element_type(code) if (code := op.attribute("output_dtype")) else dsl.u8
    return _quantize(op.graph, op[0], op[1], op.optional(2) or constant(0, dtype), op.attribute("axis", 1))


def _dequantize_linear(op: Operation) -> Tensor:
    need(not op.attribute("block_size"), "quantization in blocks is not supported")
    real = _dequantize(op.graph, op[0], op[1], op.optional(2), op.attribute("axis", 1))
    return (
        movement.cast(op.graph, real, element_type(code)) if (code := op.attribute("output_dtype")) else real
    )


def _qlinear(op: Operation, convert: Converter, axes: tuple[int, int]) -> Tensor:
    graph, (x, x_scale, x_zero, weights, scales, zeros, scale, zero, *bias) = op.graph, op.inputs
    op.operands = [
        _dequantize(graph, x, x_scale, x_zero, axes[0]),
        _dequantize(graph, weights, scales, zeros, axes[1]),
    ]
    op.operands += [_dequantize(graph, each, graph.apply(ops.mul, scales, x_scale), None, 0) for each in bias]
    return _quantize(graph, op.run(convert)[0], scale, zero, axes[0])


CONVERTERS: dict[str, Converter] = {
    "DequantizeLinear": _dequantize_linear,
    "QLinearConv": lambda op: _qlinear(op, layers.conv, (1, 0)),
    "QLinearMatMul": lambda op: _qlinear(op, layers.matmul, (-2, -1)),
    "QuantizeLinear": _quantize_linear,
}
