"""ONNX's operators on bytes whose scales and zero points are found while the model runs."""

from __future__ import annotations

from acl_gen import dsl
from acl_gen.dsl import ops

from ... import transformer_kernels as kernels
from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import movement
from . import layers
from .operation import Converter, Operation

_SPATIAL_AXES = 3  # of the kernel, which fewer are padded to


def _quantized(graph: Graph, x: GraphTensor) -> list[GraphTensor]:
    """The bytes, their scale and their zero point."""
    pair = graph.add(kernels.range_of_bytes, [graph.reshape(x, (x.info.size,))], {})
    scale, zero = (graph.reshape(each, ()) for each in pair)
    return [graph.apply(kernels.quantize_by, x, scale, zero), scale, zero]


def _unless_zero(tensor: GraphTensor | None) -> GraphTensor | None:
    return None if tensor is None or (tensor.data is not None and not tensor.data.any()) else tensor


def _with_sign_of(
    graph: Graph, weights: GraphTensor, x: GraphTensor, zero: GraphTensor | None
) -> tuple[GraphTensor, GraphTensor | None]:
    """Both factors of a dot product must be signed or not.

    To see to that once is cheaper than in its loop.
    """
    if (x.dtype, weights.dtype) != (dsl.u8, dsl.s8):
        return x, zero
    return graph.apply(kernels.less_128, x), graph.apply(kernels.less_128, zero or constant(0, dsl.u8))


def _product(
    graph: Graph,
    lhs: GraphTensor,
    rhs: GraphTensor,
    lhs_zero: GraphTensor | None,
    rhs_zero: GraphTensor | None,
) -> GraphTensor:
    lhs, lhs_zero = _with_sign_of(graph, rhs, lhs, lhs_zero)
    left, right, added = movement.as_matrices(graph, lhs, rhs)
    if lhs_zero and lhs_zero.rank > 1:
        lhs_zero = movement.squeeze(graph, lhs_zero, [-1])
    if rhs_zero and rhs_zero.rank > 1:
        rhs_zero = movement.squeeze(graph, rhs_zero, [-2])
    product = graph.apply(kernels.byte_matmul, left, right, _unless_zero(lhs_zero), _unless_zero(rhs_zero))
    return movement.squeeze(graph, product, added)


def _real(
    op: Operation, product: GraphTensor, scales: tuple[GraphTensor, GraphTensor], bias: GraphTensor | None
) -> GraphTensor:
    graph = op.graph
    real = graph.apply(ops.mul, movement.cast(graph, product, scales[0].dtype), graph.apply(ops.mul, *scales))
    return graph.apply(ops.add, real, bias) if bias else real


def _to_float(op: Operation) -> GraphTensor:
    return _real(
        op, _product(op.graph, op[0], op[1], op.optional(4), op.optional(5)), (op[2], op[3]), op.optional(6)
    )


def _quantize_and_multiply(op: Operation) -> GraphTensor:
    steps, scale, zero = _quantized(op.graph, op[0])
    return _real(op, _product(op.graph, steps, op[1], zero, op.optional(3)), (scale, op[2]), op.optional(4))


def _conv(op: Operation) -> GraphTensor:
    graph, groups = op.graph, op.attribute("group", 1)
    x, zero = _with_sign_of(graph, op[1], op[0], op.optional(2))
    src = layers.channels_last(graph, x)
    layers.check_kernel_shape(op)
    weights = graph.transpose(op[1], (*range(2, src.rank), 1, 0))
    (n, *extents, channels), (*size, inputs, outputs) = src.shape, weights.shape
    fits = groups > 0 and channels == inputs * groups and outputs % groups == 0
    need(fits, f"weights {op[1].shape} in {groups} group(s) do not suit shape {op[0].shape}")
    geometry, ones = layers.sliding(op, src, size), (1,) * (_SPATIAL_AXES - len(size))
    if weights_zero := _unless_zero(op.optional(3)):
        weights_zero = graph.reshape(movement.broadcast(graph, weights_zero, (outputs,)), (groups, -1))
    result = graph.apply(
        kernels.byte_conv,
        graph.reshape(src, (n, *ones, *extents, groups, inputs)),
        graph.reshape(weights, (*ones, *size, inputs, groups, outputs // groups)),
        graph.reshape(zero or constant(0, x.dtype), (1,)),
        weights_zero,
        stride=ones + geometry["stride"],
        dilation=ones + geometry["dilation"],
        padding=((0, 0),) * len(ones) + tuple(geometry["padding"]),
    )
    return layers.channels_first(
        graph, graph.reshape(result, (n, *result.shape[1 + len(ones) : -2], outputs))
    )


CONVERTERS: dict[str, Converter] = {
    "ConvInteger": _conv,
    "DynamicQuantizeLinear": lambda op: _quantized(op.graph, op[0]),
    "MatMulInteger": lambda op: _product(op.graph, op[0], op[1], op.optional(2), op.optional(3)),
}
EXTENSIONS: dict[str, Converter] = {
    "DynamicQuantizeMatMul": _quantize_and_multiply,
    "MatMulIntegerToFloat": _to_float,
}
