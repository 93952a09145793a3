"""ONNX's ScatterND, at constant indices."""

from __future__ import annotations

import math

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops
from acl_gen.dsl.dtypes import Array

from ...errors import MAX_SCATTERED, need
from ...graph import Graph, GraphTensor, constant
from .. import formulas, gathering, movement
from .operation import Converter, Operation

_REDUCTIONS = {"add": ops.reduce_sum, "mul": ops.reduce_prod, "max": ops.reduce_max, "min": ops.reduce_min}


def _scatter(op: Operation) -> GraphTensor:
    reduction = op.choice("reduction", ("none", *_REDUCTIONS, "mean"), "none")
    if reduction == "none":
        return gathering.put_points(op.graph, op[0], op[1], op[2])
    if op.booleans[0] and reduction == "add":
        reduction = "max"
    need(not (op.booleans[0] and reduction == "mean"), "booleans have no mean; cast them first")
    return _scatter_reducing(op.graph, op[0], op[1], op[2], reduction)


def _scatter_reducing(
    graph: Graph, x: GraphTensor, points: GraphTensor, updates: GraphTensor, reduction: str
) -> GraphTensor:
    """Each entry that is named is gathered with its updates, reduced, and put back."""
    extents = gathering.indexed_extents(x, points, 0)
    rest = x.shape[len(extents) :]
    need(updates.shape == (*points.shape[:-1], *rest), f"its updates cannot have shape {updates.shape}")
    coordinates = movement.known(points, "indices").reshape(-1, len(extents)).astype(np.int64)
    if not len(coordinates):
        return x
    places = np.asarray(np.ravel_multi_index(tuple(coordinates.T), extents, "wrap"))
    named, first_updates, counts = np.unique(places, return_index=True, return_counts=True)
    terms = len(named) * (1 + int(counts.max()))
    need(terms <= MAX_SCATTERED, f"its reduction may have {MAX_SCATTERED} terms, not {terms}")
    # The rows to choose from are the updates, a neutral row, and then the entries that are named.
    neutral_row, targets = len(places), constant(coordinates[first_updates])
    rows = np.full((1 + counts.max(), len(named)), neutral_row, np.int32)
    rows[0] = neutral_row + 1 + np.arange(len(named))
    turns = np.arange(len(places)) - np.repeat(np.cumsum(counts) - counts, counts)
    rows[1 + turns, np.repeat(np.arange(len(named)), counts)] = np.argsort(places, kind="stable")
    lowest, highest = (-math.inf, math.inf) if x.dtype.is_float else (x.dtype.min, x.dtype.max)
    neutral = constant({"mul": 1, "max": lowest, "min": highest}.get(reduction, 0), x.dtype)
    parts = (
        graph.reshape(updates, (len(places), *rest)),
        movement.broadcast(graph, neutral, (1, *rest)),
        gathering.take_points(graph, x, targets),
    )
    chosen = gathering.take(graph, graph.apply(ops.concatenate, *parts, axis=0), constant(rows), 0)
    if reduction == "mean":
        return gathering.put_points(graph, x, targets, _mean(graph, chosen, 1 + counts))
    return gathering.put_points(graph, x, targets, graph.apply(_REDUCTIONS[reduction], chosen, axis=0))


def _mean(graph: Graph, terms: GraphTensor, counts: Array) -> GraphTensor:
    """Over the first axis, with a count for each entry of the second. Integers are rounded down."""
    wide = dsl.f32 if terms.dtype.is_float else dsl.u64 if terms.dtype == dsl.u64 else dsl.s64
    total = graph.apply(ops.reduce_sum, movement.cast(graph, terms, wide), axis=0)
    divisors = constant(counts.reshape(-1, *[1] * (total.rank - 1)), wide)
    mean = (
        graph.apply(ops.div, total, divisors)
        if wide.is_float
        else formulas.floored(graph, total, divisors)[0]
    )
    return movement.cast(graph, mean, terms.dtype)


CONVERTERS: dict[str, Converter] = {"ScatterND": _scatter}
