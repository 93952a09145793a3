"""The first choice, on which the form of the arithmetic depends: which axis runs along the lanes."""

from __future__ import annotations

import math
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.graph import Node, Reduction
from acl_gen.dsl.poly import Poly

from ..addresses import is_constant, loads
from ..ir.values import IN_ORDER
from ..structure import FIELD_COUNTS, Reference, Structure, period_of, runs_along
from ..target import Target
from . import costs


class Direction(NamedTuple):
    vector: str | None
    reason: str
    dot_form: bool = False  # each lane's reductions run in vectors along their own axis


def choose_direction(structure: Structure, target: Target) -> Direction:
    vector = densest_axis(structure)
    if vector is None:
        return Direction(None, "The output is a single point, so only reductions can run in vectors.")
    if structure.is_ordered:
        return _ordered_direction(structure, vector, target)
    crossing = _reductions_across(structure, vector, target)
    if not crossing:
        return Direction(vector, f"Vectors run along {vector}, where the output lies side by side.")
    summed = crossing[0].attr.axis.name
    if not target.packs_lanes:
        return Direction(None, f"The data lies side by side along {summed}, which is reduced.")
    # Constants are packed in whatever order they are read.
    sizes = {name: buffer.dtype.size for name, buffer in structure.trace.buffers.items()}
    may_reorder = all(each.attr.kind != IN_ORDER for each in crossing)
    if may_reorder and all(
        runs_along(_without_constants(each, structure), each.attr.axis.name, sizes) for each in crossing
    ):
        reason = f"The data lies side by side along {summed}, so each output has its own vector of sums."
        return Direction(vector, reason, dot_form=True)
    summed_reads = [read for read in structure.reads if any(map(read.depends_on, structure.reduced))]
    for other in reversed(structure.extents):
        classes = {structure.class_of(read, other) for read in summed_reads}
        if classes - {"invariant"} == {"contiguous"}:
            return Direction(other, f"Vectors run along {other}, where the summed data lies side by side.")
    return Direction(vector, f"Vectors run along {vector}; no axis suits all of the summed data.")


def _ordered_direction(structure: Structure, densest: str, target: Target) -> Direction:
    if densest in structure.free_axes:
        return Direction(densest, f"Vectors run along {densest}, where the points are independent.")
    if not structure.carried:
        return Direction(None, "Any two points may meet at one element, so they run one by one, in order.")
    scanned = structure.carried[0].attr.axis
    if target.packs_lanes and densest == scanned and all(node.op == "running" for node in structure.carried):
        return Direction(
            scanned, f"The step is associative, so vectors run along the scanned axis {scanned}."
        )
    others = [axis for axis in structure.free_axes if structure.extents[axis] != 1]
    if others and (crossing := _reductions_across(structure, others[-1], target)):
        return Direction(
            None, f"Each step reduces data that lies side by side along {crossing[0].attr.axis.name}."
        )
    if target.packs_lanes and others:
        return Direction(others[-1], f"Each step needs the one before it, so vectors run along {others[-1]}.")
    return Direction(None, f"Each step along {scanned} needs the one before it, so they run one by one.")


def densest_axis(structure: Structure) -> str | None:
    address = structure.stores[0].address
    slopes = {axis: address.slope(axis) for axis in structure.extents}
    known = {axis: abs(slope.value) for axis, slope in slopes.items() if slope and slope.value}
    return min(known, key=known.__getitem__) if known else next(reversed(structure.extents), None)


def _reductions_across(structure: Structure, vector: str, target: Target) -> list[Node]:
    """Those whose data lies side by side along their own axis, and not along the vector axis."""
    found = []
    for reduction in structure.reductions:
        inside = set(loads(reduction.args))
        reads = [read for read in structure.reads if read.load in inside and read.depends_on(vector)]
        if any(_lies_across(read, reduction.attr, vector, structure, target) for read in reads):
            found.append(reduction)
    return found


def _lies_across(
    read: Reference, reduction: Reduction, vector: str, structure: Structure, target: Target
) -> bool:
    summed, is_sum = reduction.axis, reduction.kind == "add"
    terms = math.inf if summed.extent.value is None else summed.extent.value
    if not target.packs_lanes:
        is_in_records = (
            not read.is_far_along(summed.name) and read.is_far_along(vector) and not structure.trace.sources
        )
        is_dense = read.is_dense_along(summed.name) and not read.is_dense_along(vector)
        return terms > costs.SHORT_TERMS and (is_dense or (is_in_records and read.depends_on(summed.name)))
    kind = structure.class_of(read, vector)
    if kind == "neighbours" and read.size == 1 and not structure.contractions and not structure.borders:
        # Bytes are summed in fewer steps along their row than widened across it.
        return read.is_dense_along(summed.name) and target.vector_bytes <= terms < math.inf and is_sum
    if kind in ("contiguous", "neighbours", "reversed", "invariant", "table", "computed"):
        return False
    if kind == "interleaved" and read.address.slope(vector) == period_of([read.address], summed.name):
        return False  # in tiles: each lane has a few terms side by side, and the next lane's come after them
    half_vector = target.vector_bytes // read.size // 2
    short = costs.SHORT_INTERLEAVED_TERMS if kind == "interleaved" else costs.SHORT_TERMS
    return _is_nearly_dense(read.address, summed.name) and terms > short and terms >= half_vector


def _is_nearly_dense(address: Poly, axis: str) -> bool:
    slope = address.slope(axis)
    return period_of([address], axis) > 1 if slope is None else slope.value in (1, -1, *FIELD_COUNTS)


def _without_constants(reduction: Node, structure: Structure) -> Node:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load" and is_constant(structure.trace, node):
            return Node("scalar", node.dtype, attr=node.attr.buffer)
        return build.rebuild(node, args)

    return build.rewrite(reduction.args, rule)[0]
