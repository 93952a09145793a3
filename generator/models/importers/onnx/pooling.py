"""ONNX's pools. Each is wrapped in transposes, which a later pass cancels."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array

from ...errors import MAX_FOLDED_BYTES, need
from ...graph import Graph, GraphTensor, constant
from .. import gathering, movement
from .layers import auto_pad, channels_first, channels_last, convolve, sliding
from .operation import Converter, Operation


def _window(op: Operation, src: GraphTensor) -> dict[str, Any]:
    size = op.per_axis("kernel_shape", src.rank - 2, 1)
    window: dict[str, Any] = sliding(op, src, size) | {"size": size, "rounding": "floor"}
    if not op.attribute("ceil_mode") or auto_pad(op) != "NOTSET":
        return window
    sizes, strides = list(size), list(window["stride"])
    for at, extent in enumerate(src.shape[1:-1]):
        padded, spacing = extent + sum(window["padding"][at]), window["dilation"][at]
        overhang = (size[at] - 1) * spacing + 1 - padded
        if 0 < overhang < strides[at] and spacing > 0:  # rounding up gives one window, so cut it to fit
            sizes[at], strides[at] = (padded - 1) // spacing + 1, padded
    return window | {"size": tuple(sizes), "stride": tuple(strides), "rounding": "ceil"}


def _max_pool(op: Operation) -> list[GraphTensor]:
    src = channels_last(op.graph, op[0])
    dtype, window, column_major = src.dtype, _window(op, src), op.choice("storage_order", (0, 1), 0)
    if bytes_type := {dsl.u8: dsl.qasymm8, dsl.s8: dsl.qasymm8_signed}.get(dtype):
        src = op.graph.retype(src, bytes_type, dsl.Quantization(1))
    pooled = op.graph.apply(ops.max_pool, src, **window)
    result = channels_first(op.graph, op.graph.retype(pooled, dtype) if bytes_type else pooled)
    if op.output_count == 1:
        return [result]
    return [result, _places_of_maxima(op.graph, op[0], result.shape, window, column_major)]


def _places_of_maxima(
    graph: Graph, x: GraphTensor, shape: tuple[int, ...], window: dict[str, Any], column_major: bool
) -> GraphTensor:
    """Where each window has its first maximum, counted in the whole of `x`, whose channels come first."""
    extents, outputs, taps = x.shape[2:], math.prod(shape[2:]), math.prod(window["size"])
    planes, area = math.prod(x.shape[:2]), math.prod(extents)
    need(0 < 8 * outputs * taps <= MAX_FOLDED_BYTES and area, "its output Indices is empty or too large")
    along = []
    for at, extent in enumerate(extents):
        cells = _cells(window, at, shape[2 + at])
        is_inside = (cells >= 0) & (cells < extent)
        need(is_inside.any(1).all(), "its output Indices has no value for a window that holds only padding")
        # A cell in the padding stands for the nearest one inside, which keeps their order.
        first = np.where(is_inside, cells, extent).min(1, keepdims=True)
        last = np.where(is_inside, cells, -1).max(1, keepdims=True)
        layout = [1] * (2 * len(extents))
        layout[at], layout[len(extents) + at] = cells.shape
        along.append(cells.clip(first, last).reshape(layout))
    read = np.ravel_multi_index(along, extents).reshape(outputs, taps)
    reported = np.ravel_multi_index(along, extents, order="F" if column_major else "C")
    windows = gathering.take(graph, graph.reshape(x, (planes, area)), constant(read, dsl.s32), 1)
    best_tap = graph.apply(ops.argmax, windows, axis=2, dtype=dsl.s32)
    cell = graph.apply(ops.add, best_tap, constant(np.arange(outputs) * taps, dsl.s32))
    place = gathering.take(graph, constant(reported.ravel(), dsl.s64), cell, 0)
    return graph.reshape(
        graph.apply(ops.add, place, constant(np.arange(planes)[:, None] * area, dsl.s64)), shape
    )


def _cells(window: dict[str, Any], axis: int, outputs: int) -> Array:
    """Along one spatial axis, the place of each tap (a column) of each window (a row)."""
    taps, step, spacing, (before, _) = (
        window[key][axis] for key in ("size", "stride", "dilation", "padding")
    )
    return np.asarray(np.arange(outputs)[:, None] * step + np.arange(taps) * spacing - before)


def _average_pool(op: Operation) -> GraphTensor:
    src, counts_padding = channels_last(op.graph, op[0]), bool(op.attribute("count_include_pad"))
    window = _window(op, src)
    if set(window["dilation"]) != {1}:
        return channels_first(op.graph, _dilated_average(op.graph, src, window, counts_padding))
    del window["dilation"]
    return channels_first(
        op.graph, op.graph.apply(ops.average_pool, src, **window, count_include_pad=counts_padding)
    )


def _dilated_average(
    graph: Graph, src: GraphTensor, window: dict[str, Any], counts_padding: bool
) -> GraphTensor:
    """A convolution with ones, over the count of the cells under each window."""
    outputs = dsl.operators.plan(ops.max_pool, [src.info], window).outputs[0].shape[1:-1]
    cell_count = math.prod(outputs) + sum(n * taps for n, taps in zip(outputs, window["size"], strict=True))
    need(
        math.prod(outputs) > 0 and 8 * cell_count <= MAX_FOLDED_BYTES,
        "with dilation it is empty or too large",
    )
    counts, padding = [], []
    for at, count in enumerate(outputs):
        extent, (before, after), cells = src.shape[1 + at], window["padding"][at], _cells(window, at, count)
        # ONNX's own implementations disagree on whether such cells count.
        overhangs = counts_padding and cells.max() >= extent + after
        need(
            not overhangs,
            "dilation with count_include_pad and windows past the padding is not supported; "
            "export the model without ceil_mode, or with a Pad before the pool",
        )
        low, high = (-before, extent + after) if counts_padding else (0, extent)
        counts.append(((cells >= low) & (cells < high)).sum(1))
        padding.append((before, max(int(cells.max()) + 1 - extent, 0)))
    ones = movement.broadcast(graph, constant(1, src.dtype), (*window["size"], 1, src.shape[-1]))
    geometry = {"stride": window["stride"], "dilation": window["dilation"], "padding": padding}
    total = convolve(graph, ops.conv2d, src, ones, None, **geometry, groups=src.shape[-1])
    return graph.apply(
        ops.div, total, constant(functools.reduce(np.multiply.outer, counts)[..., None], src.dtype)
    )


CONVERTERS: dict[str, Converter] = {"AveragePool": _average_pool, "MaxPool": _max_pool}
