"""ONNX's operators that move data or work on shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import onnx

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from ...errors import ModelError, need, printable
from ...graph import GraphTensor, constant
from .. import gathering, movement, offsets
from ..movement import axis_of, counted
from .layers import channels_first, channels_last
from .operation import FOR_INFERENCE, Converter, Operation
from .tensors import BOOL, elements_of

_LITERALS = {"value_float": dsl.f32, "value_floats": dsl.f32, "value_int": dsl.s64, "value_ints": dsl.s64}


def _constant(op: Operation) -> GraphTensor:
    need(len(op.node.attributes) == 1, "it needs one attribute, its value")
    (name,) = op.node.attributes
    if name in _LITERALS:
        return constant(op.attribute(name), _LITERALS[name])
    need(
        name in ("value", "sparse_value"),
        f"its {printable(str(name))} is not supported; export the model without strings",
    )
    return _stored(op, name)


def _stored(op: Operation, name: str) -> GraphTensor:
    op.makes_booleans = (
        elements_of(onnx.helper.get_attribute_value(op.node.attributes[name])).data_type == BOOL
    )
    value: GraphTensor = op.attribute(name)
    return value


def _constant_of_shape(op: Operation) -> GraphTensor:
    value = _stored(op, "value") if "value" in op.node.attributes else constant(0, dsl.f32)
    return movement.broadcast(op.graph, op.graph.reshape(value, ()), op.integers(0, "shape"))


def _reshape(op: Operation) -> GraphTensor:
    shape = op.integers(1, "new shape")
    if not op.attribute("allowzero"):
        need(all(shape[op[0].rank :]), f"a 0 in {tuple(shape)} stands for no axis of shape {op[0].shape}")
        shape = [extent or op[0].shape[axis] for axis, extent in enumerate(shape)]
    return op.graph.reshape(op[0], shape)


def _flatten(op: Operation) -> GraphTensor:
    axis, shape = op.attribute("axis", 1), op[0].shape
    need(abs(axis) <= len(shape), f"there is no axis {axis} among {len(shape)}")
    return op.graph.reshape(op[0], (math.prod(shape[:axis]), math.prod(shape[axis:])))


def _dropout(op: Operation) -> list[GraphTensor]:
    if op.opset < 7:
        switch, trains = "is_test of 0", not op.attribute("is_test")
    else:
        switch, trains = "training_mode", op.setting("training_mode", 2, [False], count=1)[0]
    drops = trains and op.setting("ratio", 1, [0.5], count=1)[0]
    need(not drops, f"its {switch} is not supported; {FOR_INFERENCE}")
    # Nothing is dropped, so the ratio and the seed do not count.
    op.ignore("ratio", "seed")
    op.optional(1)
    if op.output_count == 1:
        return [op[0]]
    return [
        op[0],
        movement.broadcast(op.graph, constant(1, dsl.u8 if op.opset > 9 else op[0].dtype), op[0].shape),
    ]


def _slice(op: Operation) -> GraphTensor:
    comes_with_inputs = (given := op.optional(1)) and given.values is None
    starts = offsets.known_elements(op.graph, op[1]) if comes_with_inputs else op.setting("starts", 1)
    count = len(starts)
    need(not comes_with_inputs or op[2].shape == op[1].shape, "its starts and ends must have one shape")
    ends = (
        offsets.known_elements(op.graph, op[2]) if comes_with_inputs else op.setting("ends", 2, count=count)
    )
    axes, steps = op.setting("axes", 3, range(count), count), op.setting("steps", 4, [1] * count, count)
    need(all(steps), "a step is zero")
    need(len(movement.axes_of(axes, op[0].rank)) == count, "its axes name one twice")
    key, result = {}, op[0]
    for at, (named, start, end, step) in enumerate(zip(axes, starts, ends, steps, strict=True)):
        axis = axis_of(named, op[0].rank)
        if start is None or end is None:
            result = _slice_at_run_time(op, result, at, step, axis)
            continue
        # Going backward from before the first element, ONNX starts at that element and Python takes none.
        key[axis] = slice(start if step > 0 else sizes.greater(start, -op[0].shape[axis]), end, step)
    return movement.sliced(op.graph, result, key)


def _slice_at_run_time(op: Operation, x: GraphTensor, at: int, step: int, axis: int) -> GraphTensor:
    graph, distance = op.graph, offsets.distances(op.graph, op[1], op[2])[at]
    if distance is None:
        raise ModelError(
            "the shape of its result would depend on the inputs; export it with an end that is its start "
            "plus a constant, or fix its bounds with --constant"
        )
    start = movement.cast(graph, movement.sliced(graph, op[1], {0: slice(at, at + 1)}), dsl.s64)
    from_end = graph.apply(ops.add, start, movement.from_sizes(graph, [x.shape[axis]]))
    start = graph.apply(ops.select, graph.apply(ops.less, start, constant(0, dsl.s64)), from_end, start)
    return gathering.take_run(graph, x, start, movement.range_length(0, distance, step), step, axis)


def _split(op: Operation) -> list[GraphTensor]:
    axis, count = op.axis(0), len(op.node.outputs)
    need(op.attribute("num_outputs", count) == count, f"its num_outputs must be {count}, as it has that many")
    extent = op[0].shape[axis]
    size = -(-extent // count)
    counts = op.setting("split", 1) or [
        sizes.greater(sizes.lesser(size, extent - at * size), 0) for at in range(count)
    ]
    return movement.split(op.graph, op[0], axis, counted(counts, count, "split"))


def _added(extent: int, before: int, after: int) -> tuple[int, int]:
    """A cut that is longer than the axis goes on into the other side's padding."""
    need(before + extent + after >= 0, f"it cuts more than the {extent} entries of an axis")
    pairs = (before, after), (after, before)
    first, last = (sizes.greater(own + sizes.lesser(extent + other, 0), 0) for own, other in pairs)
    return first, last


def _pad(op: Operation) -> GraphTensor:
    rank = op[0].rank
    axes = [axis_of(axis, rank) for axis in op.setting("axes", 3, range(rank))]
    need(len(set(axes)) == len(axes), "its axes name one twice")
    sides = op.setting("pads", 1, count=2 * len(axes))
    pairs = dict(zip(axes, zip(sides[: len(axes)], sides[len(axes) :], strict=True), strict=True))
    cuts = {a: slice(max(-before, 0), after if after < 0 else None) for a, (before, after) in pairs.items()}
    padding = tuple(_added(extent, *pairs.get(axis, (0, 0))) for axis, extent in enumerate(op[0].shape))
    mode = op.choice("mode", ("constant", "reflect", "edge", "wrap"), "constant")
    if mode == "constant":
        (value,) = counted(op.setting("value", 2) or [None], 1, "value")
    else:  # the other modes repeat elements, and need no value
        value = None
        op.ignore("value")
        op.optional(2)
    return op.graph.apply(
        ops.pad, movement.sliced(op.graph, op[0], cuts), padding=padding, mode=mode, value=value
    )


def _range(op: Operation) -> GraphTensor:
    (start,), (limit,), (step,) = (counted(movement.numbers(op[at], "bound"), 1, "bound") for at in range(3))
    count = movement.range_length(start, limit, step)
    # Each element is computed in f64 and rounded once, which is as exact as any of these.
    op.choice("stash_type", (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE), onnx.TensorProto.FLOAT)
    return movement.counting(op.graph, start, count, step, op[0].dtype)


def _triangle(op: Operation) -> GraphTensor:
    need(op[0].rank > 1, f"shape {op[0].shape} needs at least 2 axes")
    rows, columns = op[0].shape[-2:]
    diagonal = op.integers(1, "diagonal", 1)[0] if op.optional(1) else 0
    first = sizes.lesser(sizes.greater(diagonal, -sizes.largest(rows)), sizes.largest(columns))
    crossings = op.graph.reshape(movement.counting(op.graph, first, rows, 1, dsl.s32), (rows, 1))
    side = ops.greater_equal if op.attribute("upper", 1) else ops.less_equal
    kept = op.graph.apply(side, movement.counting(op.graph, 0, columns, 1, dsl.s32), crossings)
    return op.graph.apply(ops.select, kept, op[0], constant(0, op[0].dtype))


def _blocks(move: Callable[..., GraphTensor], op: Operation) -> GraphTensor:
    src, channel_major = channels_last(op.graph, op[0]), op.choice("mode", ("DCR", "CRD"), "DCR") == "CRD"
    return channels_first(op.graph, move(op.graph, src, op.attribute("blocksize"), channel_major))


CONVERTERS: dict[str, Converter] = {
    "Concat": lambda op: op.graph.apply(ops.concatenate, *op.inputs, axis=op.axis(1)),
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": partial(_blocks, movement.depth_to_space),
    "Dropout": _dropout,
    "Expand": lambda op: movement.broadcast(op.graph, op[0], op.integers(1, "shape")),
    "Flatten": _flatten,
    "Gather": lambda op: gathering.take(op.graph, op[0], op[1], op.axis(0)),
    "GatherElements": lambda op: gathering.take_along_axis(op.graph, op[0], op[1], op.axis(0)),
    "GatherND": lambda op: gathering.take_points(op.graph, op[0], op[1], op.attribute("batch_dims", 0)),
    "Identity": lambda op: op[0],
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Shape": lambda op: movement.from_sizes(
        op.graph, op[0].shape[op.attribute("start") : op.attribute("end")]
    ),
    "Size": lambda op: op.graph.reshape(movement.from_sizes(op.graph, [op[0].info.size]), ()),
    "Slice": _slice,
    "SpaceToDepth": partial(_blocks, movement.space_to_depth),
    "Split": _split,
    "Squeeze": lambda op: movement.squeeze(op.graph, op[0], op.setting("axes", 1)),
    "Tile": lambda op: movement.tile(op.graph, op[0], op.integers(1, "repeats")),
    "Transpose": lambda op: op.graph.transpose(op[0], op.attribute("perm", range(op[0].rank)[::-1])),
    "Trilu": _triangle,
    "Unsqueeze": lambda op: movement.unsqueeze(op.graph, op[0], op.setting("axes", 1, [])),
}
