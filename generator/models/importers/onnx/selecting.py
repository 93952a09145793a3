"""ONNX's operators that pick the best elements or boxes, and that sample an image at points."""

from __future__ import annotations

import math

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes
from acl_gen.dsl.ops.movement import copy_kernel

from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import found_sizes, movement
from .layers import channels_first, channels_last
from .operation import Converter, Operation

_MODES = {
    "linear": "linear",
    "bilinear": "linear",
    "nearest": "nearest",
    "cubic": "cubic",
    "bicubic": "cubic",
}


def _top_k(op: Operation) -> list[GraphTensor]:
    (k,) = op.setting("k", 1, count=1)
    op.ignore("sorted")  # without it any order will do
    arguments = {"k": k, "axis": op.axis(-1), "largest": bool(op.attribute("largest", 1))}
    values, positions = op.graph.add(ops.top_k, [op[0]], arguments)
    return [values, movement.cast(op.graph, positions, dsl.s64)]


def _corners(graph: Graph, boxes: GraphTensor) -> GraphTensor:
    """From a centre and a size."""
    centres, extents = movement.split(graph, boxes, 2, [2, 2])
    halves = graph.apply(ops.mul, extents, constant(0.5, boxes.dtype))
    return graph.apply(
        ops.concatenate, *(graph.apply(way, centres, halves) for way in (ops.sub, ops.add)), axis=2
    )


def _non_max_suppression(op: Operation) -> GraphTensor:
    graph, boxes, scores = op.graph, op[0], op[1]
    need(
        boxes.rank == scores.rank == 3, f"its boxes {boxes.shape} and scores {scores.shape} need 3 axes each"
    )
    most, overlap, lowest = (
        op.number(at, name).item() if op.optional(at) else default
        for at, name, default in (
            (2, "max_output_boxes_per_class", 0),
            (3, "iou_threshold", 0),
            (4, "score_threshold", -math.inf),
        )
    )
    boxes = _corners(graph, boxes) if op.choice("center_point_box", (0, 1), 0) else boxes
    kept = sizes.lesser(max(int(most), 0), sizes.largest(scores.shape[2]))
    arguments = {"max_output": kept, "iou_threshold": overlap, "score_threshold": lowest}
    positions, counts = graph.add(
        ops.non_max_suppression, [movement.unsqueeze(graph, boxes, [1]), scores], arguments
    )
    rows = graph.apply(listed_boxes, positions, graph.reshape(_starts(graph, counts), counts.shape))
    return found_sizes.first_rows(graph, rows, graph.apply(ops.reduce_sum, counts))


def _starts(graph: Graph, counts: GraphTensor) -> GraphTensor:
    return graph.apply(ops.cumsum, graph.reshape(counts, (counts.info.size,)), axis=0, exclusive=True)


@dsl.kernel(
    operands={
        "positions": dsl.Input("b c k"),
        "starts": dsl.Input("b c"),
        "dst": dsl.InOut("row 3", dsl.s64),
    },
    dtypes=[dsl.s32],
)
def list_boxes(positions: dsl.Tensor, starts: dsl.Tensor, dst: dsl.Tensor) -> None:
    b, c, k = positions.axes
    row = dsl.where(positions[b, c, k] >= 0, starts[b, c] + k.astype(dsl.s32), -1)
    for column, index in enumerate((b, c, positions[b, c, k])):
        dst[row, column] = index.astype(dsl.s64)


@dsl.operator()
def listed_boxes(plan: dsl.Plan, positions: dsl.View, starts: dsl.View) -> None:
    """A row (batch, class, box) for each position that is not -1.

    Each class has its rows from its start on.
    """
    dst = plan.output((positions.info.size, 3), dsl.s64)
    plan.launch(copy_kernel, plan.constant(np.zeros((), np.int64)).broadcast_to(dst.shape), dst)
    plan.launch(list_boxes, positions, starts, dst)


def _grid_sample(op: Operation) -> GraphTensor:
    graph = op.graph
    sampled = graph.apply(
        ops.grid_sample,
        channels_last(graph, op[0]),
        movement.cast(graph, op[1], op[0].dtype),
        mode=_MODES[op.choice("mode", _MODES, "linear")],
        outside=op.choice("padding_mode", ("zeros", "border", "reflection"), "zeros"),
        align_corners=bool(op.attribute("align_corners")),
    )
    return channels_first(graph, sampled)


CONVERTERS: dict[str, Converter] = {
    "GridSample": _grid_sample,
    "NonMaxSuppression": _non_max_suppression,
    "TopK": _top_k,
}
