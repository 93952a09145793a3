"""Cuts a long reduction or scan into parts, so that all the work groups of a device can share it.

    dst = add(src[k] for k in 0..4096)    =>    for part in 0..4:
                                                  parts[part] = add(src[1024 * part + k] for k in 0..1024)
                                                then dst = add(parts[part] for part in 0..4)

A scan takes the totals of its parts first, then a scan of those, and then each part from its own start.
The parts are combined in one order, so a result is the same from run to run.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Access, Axis, Node, Scan, State, find
from acl_gen.dsl.poly import ONE, Poly, poly
from acl_gen.dsl.trace import Buffer, Store, Trace

from .addresses import address_of, is_constant, loads
from .canonical.short_reductions import chain_of
from .ir.program import stem_of
from .schedule import costs
from .serial.scans import running_term
from .stages.keeping import not_empty
from .target import Target

Reserve = Callable[[str, DType, Sequence[Poly]], Buffer]  # makes a buffer of the workspace
_PART = "part'"


def spread(part: Trace, target: Target, reserve: Reserve) -> list[Trace]:
    """The traces that take the place of this one, in their order, or none if it stays as it is."""
    if not target.spreads_over or part.is_windowed or part.stores[0].is_scatter:
        return []
    if scans := find(part.roots, "scan"):
        return _scan_in_parts(scans[0], part, target, reserve) if len(scans) == 1 else []
    known = {*dict(part.axes), *part.sources, *part.buffers}
    reductions = [node for node in find(part.roots, "reduce") if node.free <= known]
    inner = {
        node.args[0]
        for node in reductions
        if node.args[0].op == "reduce" and node.args[0].attr.kind == node.attr.kind
    }
    reductions = [node for node in reductions if node not in inner]
    # The innermost go first, as those around them need their results.
    for leader in reductions:
        if cut := _cut_of(leader, part, target):
            alike = [node for node in reductions if _shape_of(node, part) == _shape_of(leader, part)]
            together = [node for node in alike if {*find(node.args, "reduce")}.isdisjoint(alike)]
            return _reductions_in_parts(together, cut, part, reserve)
    return []


class _ReductionCut(NamedTuple):
    """The reduced axis at `position` goes in runs of `length`. Those before it go one position at a time."""

    position: int
    length: int
    lies_in_rows: bool  # the data lies side by side along the reduction, and not along the outputs


def _outputs(value: Node, trace: Trace) -> tuple[Axis, ...]:
    return tuple(axis for axis in trace.axes if axis.name in value.free)


def _shape_of(reduction: Node, trace: Trace) -> tuple[object, ...]:
    return _outputs(reduction, trace), *(axis.extent for axis in chain_of(reduction)[0])


def _points(axes: Iterable[Axis]) -> int | None:
    return math.prod((axis.extent for axis in axes), start=ONE).value


def _lies_along(value: Node, axes: Iterable[Axis], trace: Trace) -> bool:
    """Whether something that the value reads lies side by side along one of the axes."""
    for load in loads([value]):
        buffer = trace.buffers[load.attr.buffer]
        address = address_of(load.attr.position, buffer.strides)
        for name, extent in axes:
            if name in load.free and extent != 1 and address.slope(name) == 1:
                return True
    return False


def _cut_of(reduction: Node, trace: Trace, target: Target) -> _ReductionCut | None:
    axes, outputs = chain_of(reduction)[0], _outputs(reduction, trace)
    terms, points = _points(axes), _points(outputs)
    # Constants are packed along the whole of their axes, and the members of a team share those well.
    reads_data = not any(is_constant(trace, load) for load in loads([reduction]))
    if (
        not terms
        or not points
        or not reads_data
        or terms * points < costs.WORK_OF_A_LAUNCH * target.spreads_over
    ):
        return None
    if lies_in_rows := not _lies_along(reduction, outputs, trace):
        longest = max(
            costs.TERMS_OF_A_GROUP, terms * points * costs.BUSY_ITEMS_FOR_EACH_PART // target.spreads_over
        )
        if points * costs.ITEMS_OF_A_ROW >= costs.WAVES_OF_PARTS * target.spreads_over:
            return None
    else:
        parts = costs.WAVES_OF_PARTS * target.spreads_over // points
        longest = max(costs.TERMS_DOWN_A_COLUMN, terms // max(parts, 1))
    for position, axis in enumerate(axes):
        if 2 * longest <= terms and (inside := _points(axes[position + 1 :]) or 1) < 2 * longest:
            return _ReductionCut(
                position, min(_power_of_two(longest // inside), int(axis.extent)), lies_in_rows
            )
    return None


def _power_of_two(most: int) -> int:
    return 1 << max(most, 1).bit_length() - 1


def _over(kind: str, axes: Sequence[Axis], term: Node) -> Node:
    return reduce(lambda body, axis: build.reduce(kind, axis, body), reversed(axes), term)


def _computing(
    values: Sequence[Node], axes: Sequence[Axis], name: str, trace: Trace, reserve: Reserve
) -> tuple[Trace, list[Node]]:
    """The trace that stores each value in a new buffer, and the loads that read them back."""
    position = tuple(poly(axis.name) for axis in axes)
    kept = [reserve(name, value.dtype, [axis.extent for axis in axes]) for value in values]
    stores = tuple(Store(buffer.name, position, value) for buffer, value in zip(kept, values, strict=True))
    buffers = {**trace.buffers, **{buffer.name: buffer for buffer in kept}}
    ahead = replace(trace, buffers=buffers, axes=tuple(axes), stores=stores, requirements=not_empty(trace))
    return ahead, [build.load(Access(buffer.name, position), buffer.dtype) for buffer in kept]


def _reductions_in_parts(
    reductions: list[Node], cut: _ReductionCut, trace: Trace, reserve: Reserve
) -> list[Trace]:
    position, length, lies_in_rows = cut
    *before, (_, extent) = chain_of(reductions[0])[0][: position + 1]
    number = len(trace.buffers)  # keeps the axes of one round apart from those of the next
    parts = [Axis(f"outer{at}_{number}'", axis.extent) for at, axis in enumerate(before)]
    parts.append(Axis(f"{_PART}{number}", extent // length))
    of_parts, rests = [], []
    for reduction in reductions:
        kind, (axes, term) = reduction.attr.kind, chain_of(reduction)
        name, inside = axes[position].name, axes[position + 1 :]
        places = {axis.name: poly(own.name) for axis, own in zip(axes, parts[:-1], strict=False)}
        in_part = build.substitute(term, places | {name: poly(parts[-1].name) * length + poly(name)})
        of_parts.append(_over(kind, [Axis(name, poly(length)), *inside], in_part))
        in_rest = build.substitute(term, {name: extent // length * length + poly(name)})
        rests.append(_over(kind, [*axes[:position], Axis(name, extent % length), *inside], in_rest))

    outputs = _outputs(reductions[0], trace)
    window = [*outputs, *parts] if lies_in_rows else [*parts, *outputs]
    first, stored = _computing(of_parts, window, "parts", trace, reserve)
    totals = []
    for reduction, each, rest in zip(reductions, stored, rests, strict=True):
        total = _over(reduction.attr.kind, parts, each)
        totals.append(total if extent % length == 0 else build.make(reduction.attr.kind, total, rest))

    traces = [first]
    is_nested = any({*find(node.args, "reduce")} & {*reductions} for node in find(trace.roots, "reduce"))
    if is_nested or outputs != trace.axes:  # or else each reader would combine the parts again
        second, totals = _computing(totals, outputs, "totals", replace(trace, buffers=first.buffers), reserve)
        traces.append(second)
    return [
        *traces,
        replace(trace, buffers=traces[-1].buffers).replaced(dict(zip(reductions, totals, strict=True))),
    ]


def _scan_in_parts(scan: Node, trace: Trace, target: Target, reserve: Reserve) -> list[Trace]:
    name, extent, points = str(scan.attr.position), scan.attr.axis.extent.value, _points(trace.axes)
    running = running_term(scan, trace)
    if not running or not extent or not points or points < costs.WORK_OF_A_LAUNCH * target.spreads_over:
        return []
    (kind, term), others = running, [axis for axis in trace.axes if axis.name != name]
    if lies_in_rows := not _lies_along(term, others, trace):
        items, shortest = points // extent * costs.ITEMS_OF_A_ROW, costs.TERMS_OF_A_GROUP
    else:
        items, shortest = points // extent // costs.COLUMNS_OF_AN_ITEM, costs.STEPS_DOWN_A_COLUMN
    length = _power_of_two(max(shortest, extent * items // (costs.WAVES_OF_PARTS * target.spreads_over)))
    if extent // length < costs.FEWEST_PARTS_OF_A_SCAN:
        return []
    count, part = extent // length, f"{_PART}{len(trace.buffers)}"

    def by_part(parts: int) -> list[Axis]:
        own = Axis(part, poly(parts))
        return [*others, own] if lies_in_rows else [own, *others]

    in_part = build.substitute(term, {name: poly(part) * length + poly(name)})
    of_part = build.reduce(kind, Axis(name, poly(length)), in_part)
    first, (totals,) = _computing([of_part], by_part(count), "parts", trace, reserve)
    before = build.substitute(totals, {part: poly(part) - 1})
    before = build.load(
        before.attr._replace(guards=(poly(part) - 1,)), scan.dtype, build.identity(kind, scan.dtype)
    )
    start = _running(kind, scan.args[0], before, Axis(part, poly(count + 1)))
    second, (starts,) = _computing(
        [start], by_part(count + 1), "starts", replace(trace, buffers=first.buffers), reserve
    )

    def finishing(which: Poly, window: list[Axis], steps: int) -> Trace:
        moved = {name: which * length + poly(name)}
        own = Axis(name, poly(steps))
        new = _running(kind, build.substitute(starts, {part: which}), build.substitute(term, moved), own)
        roots = build.substitute_all(trace.roots, moved)
        done = trace.with_roots(roots).replaced({build.substitute(scan, moved): new})
        stores = tuple(
            each._replace(position=tuple(at.substitute(moved) for at in each.position))
            for each in done.stores
        )
        axes = (*window, *(own if axis.name == name else axis for axis in trace.axes))
        return replace(done, buffers=second.buffers, axes=axes, stores=stores)

    rest = [finishing(poly(count), [], extent % length)] if extent % length else []
    return [first, second, finishing(poly(part), [Axis(part, poly(count))], length), *rest]


def _running(kind: str, first: Node, term: Node, axis: Axis) -> Node:
    """The scan that combines `first` with each term up to the position along the axis."""
    inner = f"{stem_of(axis.name)}_step'"
    state = Node("state", first.dtype, (), State("running'", inner))
    step = build.make(kind, state, build.substitute(term, {axis.name: poly(inner)}))
    return Node(
        "scan", first.dtype, (first, step), Scan(Axis(inner, axis.extent), ("running'",), 0, poly(axis.name))
    )
