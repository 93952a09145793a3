"""ONNX's operators that put values at indices."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from acl_gen import dsl
from acl_gen.dsl import ops

from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import formulas, movement, scattering
from .operation import Converter, Operation

_COMBINATIONS = {"none": "replace", "add": "add", "mul": "mul", "max": "max", "min": "min"}

# It takes the tensor, the updates and how they combine.
_Put = Callable[[GraphTensor, GraphTensor, Any], GraphTensor]


def _scatter(op: Operation, put: _Put) -> GraphTensor:
    reduction = op.choice("reduction", (*_COMBINATIONS, "mean"), "none")
    if reduction == "mean":
        need(not op.booleans[0], "booleans have no mean; cast them first")
        return _mean(op.graph, op[0], op[2], put)
    return put(op[0], op[2], "max" if op.booleans[0] and reduction == "add" else _COMBINATIONS[reduction])


def _mean(graph: Graph, x: GraphTensor, updates: GraphTensor, put: _Put) -> GraphTensor:
    """Of each element and its updates. Integers are rounded down."""
    wide = dsl.f32 if x.dtype.is_float else dsl.u64 if x.dtype == dsl.u64 else dsl.s64
    total = put(movement.cast(graph, x, wide), movement.cast(graph, updates, wide), "add")
    old_ones, new_ones = (movement.broadcast(graph, constant(1, wide), each.shape) for each in (x, updates))
    counts = put(old_ones, new_ones, "add")
    mean = graph.apply(ops.div, total, counts) if wide.is_float else formulas.floored(graph, total, counts)[0]
    return movement.cast(graph, mean, x.dtype)


def _at_points(op: Operation, x: GraphTensor, updates: GraphTensor, combine: Any) -> GraphTensor:
    return scattering.put_points(op.graph, x, op[1], updates, combine)


def _along_axis(op: Operation, x: GraphTensor, updates: GraphTensor, combine: Any) -> GraphTensor:
    return scattering.put_along_axis(op.graph, x, op[1], updates, op.axis(0), combine)


def _tensor_scatter(op: Operation) -> GraphTensor:
    need(op[0].rank > 1 and op[1].rank == op[0].rank, f"its update {op[1].shape} does not suit {op[0].shape}")
    starts = op.optional(2) or movement.broadcast(op.graph, constant(0, dsl.s64), op[0].shape[:1])
    wraps = op.choice("mode", ("linear", "circular"), "linear") == "circular"
    return scattering.put_rows(op.graph, op[0], op[1], starts, op.axis(-2), wraps)


CONVERTERS: dict[str, Converter] = {
    "ScatterElements": lambda op: _scatter(op, partial(_along_axis, op)),
    "ScatterND": lambda op: _scatter(op, partial(_at_points, op)),
    "TensorScatter": _tensor_scatter,
}
