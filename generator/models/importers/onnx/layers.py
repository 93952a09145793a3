"""ONNX's convolutions, pools and products. Each is wrapped in transposes, which a later pass cancels."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.ops.common.sliding import explicit_padding
from acl_gen.dsl.ops.transposed_convolution import transpose_conv3d

from ...errors import MAX_FOLDED_BYTES, need
from ...graph import Graph, Tensor, constant
from .. import formulas, movement
from .operation import Converter, Operation

_AUTOMATIC = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower", "VALID": "valid"}
_VOLUMETRIC = {ops.conv2d: ops.conv3d, ops.transpose_conv2d: transpose_conv3d}


def channels_last(graph: Graph, tensor: Tensor) -> Tensor:
    need(3 <= tensor.rank <= 5, f"shape {tensor.shape} needs a batch, channels and 1 to 3 spatial axes")
    return graph.transpose(tensor, (0, *range(2, tensor.rank), 1))


def channels_first(graph: Graph, tensor: Tensor) -> Tensor:
    return graph.transpose(tensor, (0, tensor.rank - 1, *range(1, tensor.rank - 1)))


def _geometry(op: Operation, src: Tensor, size: Sequence[int]) -> dict[str, Any]:
    count = src.rank - 2
    stride, dilation = (op.per_axis(name, count, 1) for name in ("strides", "dilations"))
    pads = op.per_axis("pads", 2 * count, 0)
    padding: Any = _AUTOMATIC.get(op.attribute("auto_pad")) or [*zip(pads[:count], pads[count:], strict=True)]
    sides = explicit_padding(padding, src.view, size, stride, dilation)
    return {"stride": stride, "dilation": dilation, "padding": sides}


def _convolve(
    graph: Graph, operator: dsl.Operator, src: Tensor, weights: Tensor, bias: Tensor | None, **arguments: Any
) -> Tensor:
    """Channels last, over one to three spatial axes."""
    if src.rank == 3:
        one_row = {"stride": 1, "dilation": 1, "padding": (0, 0)}
        arguments |= {name: (first, *arguments[name]) for name, first in one_row.items()}
        image, kernel = movement.unsqueeze(graph, src, [1]), movement.unsqueeze(graph, weights, [0])
        return movement.squeeze(graph, graph.apply(operator, image, kernel, bias, **arguments), [1])
    return graph.apply(_VOLUMETRIC[operator] if src.rank == 5 else operator, src, weights, bias, **arguments)


def _conv(op: Operation) -> Tensor:
    src = channels_last(op.graph, op[0])
    weights = op.graph.transpose(op[1], (*range(2, src.rank), 1, 0))
    arguments = _geometry(op, src, weights.shape[:-2]) | {"groups": op.attribute("group", 1)}
    return channels_first(
        op.graph, _convolve(op.graph, ops.conv2d, src, weights, op.optional(2), **arguments)
    )


def _conv_transpose(op: Operation) -> Tensor:
    graph, groups = op.graph, op.attribute("group", 1)
    src = channels_last(graph, op[0])
    need(op[1].rank == src.rank, f"weights {op[1].shape} do not suit shape {op[0].shape}")
    need(groups > 0, "it needs at least one group")
    inputs, outputs, *size = op[1].shape
    grouped = graph.reshape(op[1], (groups, inputs // groups, outputs, -1))
    weights = graph.reshape(
        graph.transpose(grouped, (3, 1, 0, 2)), (*size, inputs // groups, groups * outputs)
    )
    geometry, automatic = _geometry(op, src, size), op.attribute("auto_pad", "NOTSET")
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
        graph, _convolve(graph, ops.transpose_conv2d, src, weights, op.optional(2), **arguments)
    )


def _window(op: Operation, src: Tensor) -> dict[str, Any]:
    size = op.per_axis("kernel_shape", src.rank - 2, 1)
    rounds_up = op.attribute("ceil_mode") and op.attribute("auto_pad") not in _AUTOMATIC
    return _geometry(op, src, size) | {"size": size, "rounding": "ceil" if rounds_up else "floor"}


def _max_pool(op: Operation) -> Tensor:
    src = channels_last(op.graph, op[0])
    dtype = src.dtype
    if bytes_type := {dsl.u8: dsl.qasymm8, dsl.s8: dsl.qasymm8_signed}.get(dtype):
        src = op.graph.retype(src, bytes_type, dsl.Quantization(1))
    pooled = op.graph.apply(ops.max_pool, src, **_window(op, src))
    return channels_first(op.graph, op.graph.retype(pooled, dtype) if bytes_type else pooled)


def _average_pool(op: Operation) -> Tensor:
    src, counts_padding = channels_last(op.graph, op[0]), bool(op.attribute("count_include_pad"))
    window = _window(op, src)
    if set(window["dilation"]) != {1}:
        return channels_first(op.graph, _dilated_average(op.graph, src, window, counts_padding))
    del window["dilation"]
    return channels_first(
        op.graph, op.graph.apply(ops.average_pool, src, **window, count_include_pad=counts_padding)
    )


def _dilated_average(graph: Graph, src: Tensor, window: dict[str, Any], counts_padding: bool) -> Tensor:
    """A convolution with ones, over the count of the cells under each window."""
    outputs = dsl.operators.plan(ops.max_pool, [src.info], window).outputs[0].shape[1:-1]
    cell_count = math.prod(outputs) + sum(n * taps for n, taps in zip(outputs, window["size"], strict=True))
    need(
        math.prod(outputs) > 0 and 8 * cell_count <= MAX_FOLDED_BYTES,
        "with dilation it is empty or too large",
    )
    counts, padding = [], []
    axes = zip(
        src.shape[1:],
        outputs,
        *(window[key] for key in ("size", "stride", "dilation", "padding")),
        strict=False,
    )
    for extent, count, taps, step, spacing, (before, after) in axes:
        cells = np.arange(count)[:, None] * step + np.arange(taps) * spacing - before
        # ONNX's own implementations disagree on whether such cells count.
        overhangs = counts_padding and cells.max() >= extent + after
        need(not overhangs, "dilation with count_include_pad and windows past the padding is not supported")
        low, high = (-before, extent + after) if counts_padding else (0, extent)
        counts.append(((cells >= low) & (cells < high)).sum(1))
        padding.append((before, max(int(cells.max()) + 1 - extent, 0)))
    ones = movement.broadcast(graph, constant(1, src.dtype), (*window["size"], 1, src.shape[-1]))
    geometry = {"stride": window["stride"], "dilation": window["dilation"], "padding": padding}
    total = _convolve(graph, ops.conv2d, src, ones, None, **geometry, groups=src.shape[-1])
    return graph.apply(
        ops.div, total, constant(functools.reduce(np.multiply.outer, counts)[..., None], src.dtype)
    )


def _matmul(op: Operation) -> Tensor:
    graph, lhs, rhs = op.graph, op[0], op[1]
    if rhs.rank == 2:
        return graph.apply(ops.fully_connected, lhs, rhs)
    left = movement.unsqueeze(graph, lhs, [0] * (lhs.rank == 1))
    right = movement.unsqueeze(graph, rhs, [1] * (rhs.rank == 1))
    product = graph.apply(ops.batch_matmul, left, right, constant_rhs=rhs.data is not None)
    return movement.squeeze(graph, product, [-2] * (lhs.rank == 1) + [-1] * (rhs.rank == 1))


def _flipped(graph: Graph, x: Tensor, flip: bool) -> Tensor:
    return graph.transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if flip and x.rank > 1 else x


def _gemm(op: Operation) -> Tensor:
    graph = op.graph
    lhs, rhs = (_flipped(graph, op[at], op.attribute(name)) for at, name in enumerate(("transA", "transB")))
    alpha, addend = op.attribute("alpha", 1), op.optional(2) if op.attribute("beta", 1) else None
    addend = addend and formulas.scaled(graph, addend, op.attribute("beta", 1))
    if alpha == 1 and addend and addend.shape == rhs.shape[1:]:
        return graph.apply(ops.fully_connected, lhs, rhs, addend)
    product = formulas.scaled(graph, graph.apply(ops.fully_connected, lhs, rhs), alpha)
    return graph.apply(ops.add, product, addend) if addend else product


CONVERTERS: dict[str, Converter] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "MaxPool": _max_pool,
}
