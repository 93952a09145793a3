"""ONNX's convolutions and products. Each is wrapped in transposes, which a later pass cancels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.ops.common.sliding import explicit_padding
from acl_gen.dsl.ops.transposed_convolution import transpose_conv3d

from ...errors import need
from ...graph import Graph, GraphTensor
from .. import formulas, movement
from .integers import integer_matmul
from .operation import Converter, Operation

_AUTOMATIC = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower", "VALID": "valid"}
_VOLUMETRIC = {ops.conv2d: ops.conv3d, ops.transpose_conv2d: transpose_conv3d}


def channels_last(graph: Graph, tensor: GraphTensor) -> GraphTensor:
    need(3 <= tensor.rank <= 5, f"shape {tensor.shape} needs a batch, channels and 1 to 3 spatial axes")
    return graph.transpose(tensor, (0, *range(2, tensor.rank), 1))


def channels_first(graph: Graph, tensor: GraphTensor) -> GraphTensor:
    return graph.transpose(tensor, (0, tensor.rank - 1, *range(1, tensor.rank - 1)))


def auto_pad(op: Operation) -> str:
    return str(
        op.choice("auto_pad", ("NOTSET", *_AUTOMATIC), "NOTSET") if op.attribute("auto_pad") else "NOTSET"
    )


def check_kernel_shape(op: Operation) -> None:
    size, stated = op[1].shape[2:], op.attribute("kernel_shape")
    need(not stated or tuple(stated) == size, f"its kernel_shape must be that of its weights, {size}")


def sliding(op: Operation, src: GraphTensor, size: Sequence[int]) -> dict[str, Any]:
    count = src.rank - 2
    stride, dilation = (op.per_axis(name, count, 1) for name in ("strides", "dilations"))
    pads = op.per_axis("pads", 2 * count, 0)
    given = tuple(zip(pads[:count], pads[count:], strict=True))
    automatic: Any = _AUTOMATIC.get(auto_pad(op))
    sides = explicit_padding(automatic or given, src.view, size, stride, dilation)
    need(
        sides == given or not any(pads), "its pads contradict its auto_pad; export the model with one of them"
    )
    return {"stride": stride, "dilation": dilation, "padding": sides}


def convolve(
    graph: Graph,
    operator: dsl.Operator,
    src: GraphTensor,
    weights: GraphTensor,
    bias: GraphTensor | None,
    **arguments: Any,
) -> GraphTensor:
    """Channels last, over one to three spatial axes."""
    if src.rank == 3:
        one_row = {"stride": 1, "dilation": 1, "padding": (0, 0)}
        arguments |= {name: (first, *arguments[name]) for name, first in one_row.items()}
        image, kernel = movement.unsqueeze(graph, src, [1]), movement.unsqueeze(graph, weights, [0])
        return movement.squeeze(graph, graph.apply(operator, image, kernel, bias, **arguments), [1])
    return graph.apply(_VOLUMETRIC[operator] if src.rank == 5 else operator, src, weights, bias, **arguments)


def _conv(op: Operation) -> GraphTensor:
    src = channels_last(op.graph, op[0])
    check_kernel_shape(op)
    weights = op.graph.transpose(op[1], (*range(2, src.rank), 1, 0))
    arguments = sliding(op, src, weights.shape[:-2]) | {"groups": op.attribute("group", 1)}
    return channels_first(op.graph, convolve(op.graph, ops.conv2d, src, weights, op.optional(2), **arguments))


def _conv_transpose(op: Operation) -> GraphTensor:
    graph, groups = op.graph, op.attribute("group", 1)
    src = channels_last(graph, op[0])
    need(op[1].rank == src.rank, f"weights {op[1].shape} do not suit shape {op[0].shape}")
    need(groups > 0, "it needs at least one group")
    check_kernel_shape(op)
    inputs, outputs, *size = op[1].shape
    grouped = graph.reshape(op[1], (groups, inputs // groups, outputs, -1))
    weights = graph.reshape(
        graph.transpose(grouped, (3, 1, 0, 2)), (*size, inputs // groups, groups * outputs)
    )
    geometry, automatic = sliding(op, src, size), auto_pad(op)
    extras, wanted = op.per_axis("output_padding", len(size), 0), op.attribute("output_shape")
    need(not wanted or len(wanted) >= len(size), f"its output_shape must have {len(size)} numbers")
    padding = []
    for axis, (before, after) in enumerate(geometry["padding"]):
        extent, step, spacing = src.shape[1 + axis], geometry["stride"][axis], geometry["dilation"][axis]
        if wanted or automatic.startswith("SAME"):
            full = (extent - 1) * step + (size[axis] - 1) * spacing + 1 + extras[axis]
            total = full - (wanted[axis - len(size)] if wanted else extent * step)
            before = max(total // 2 if automatic == "SAME_UPPER" else total - total // 2, 0)
            after = total - before
        padding.append((before, after - extras[axis]))
    arguments = geometry | {"padding": padding, "groups": groups}
    return channels_first(
        graph, convolve(graph, ops.transpose_conv2d, src, weights, op.optional(2), **arguments)
    )


def matrix_product(graph: Graph, lhs: GraphTensor, rhs: GraphTensor) -> GraphTensor:
    """Of the last two axes. The catalogue's products take no plain integers."""
    if not lhs.dtype.is_integer:
        return graph.apply(ops.batch_matmul, lhs, rhs, constant_rhs=rhs.data is not None)
    return graph.apply(integer_matmul, lhs, rhs)


def matmul(graph: Graph, lhs: GraphTensor, rhs: GraphTensor) -> GraphTensor:
    if rhs.rank == 2 and not lhs.dtype.is_integer:
        return graph.apply(ops.fully_connected, lhs, rhs)
    left, right, added = movement.as_matrices(graph, lhs, rhs)
    product = matrix_product(graph, left, right)
    return movement.squeeze(graph, product, added)


def flipped(graph: Graph, x: GraphTensor, flip: bool) -> GraphTensor:
    return graph.transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if flip and x.rank > 1 else x


def _gemm(op: Operation) -> GraphTensor:
    graph = op.graph
    lhs, rhs = (flipped(graph, op[at], op.attribute(name)) for at, name in enumerate(("transA", "transB")))
    alpha, beta, addend = op.attribute("alpha", 1), op.attribute("beta", 1), op.optional(2)
    op.ignore("broadcast")  # of opset 6, where it only allows what later opsets always do
    need(rhs.rank == 2, f"its B must have 2 axes, but has shape {op[1].shape}")
    is_whole = float(alpha).is_integer() and float(beta).is_integer()
    need(
        is_whole or lhs.dtype.is_float,
        "its alpha and beta must be whole numbers for integers; cast to floats",
    )
    addend = formulas.scaled(graph, addend, beta) if addend and beta else None
    if alpha == 1 and addend and addend.shape == rhs.shape[1:] and lhs.dtype.is_float:
        return graph.apply(ops.fully_connected, lhs, rhs, addend)
    product = formulas.scaled(graph, matmul(graph, lhs, rhs), alpha)
    return graph.apply(ops.add, product, addend) if addend else product


CONVERTERS: dict[str, Converter] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Gemm": _gemm,
    "MatMul": lambda op: matmul(op.graph, op[0], op[1]),
}
