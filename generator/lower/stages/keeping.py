"""Computes stages into buffers, which may be tiles or whole, and reads them from there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType, boolean, u8
from acl_gen.dsl.graph import Access, Node, find
from acl_gen.dsl.intervals import Interval
from acl_gen.dsl.poly import Poly, poly
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Buffer, Requirement, Store, Trace

from ..addresses import made_up
from ..ir.values import bounded, narrowest
from ..regions import reduction_facts

HAS_POINTS = "its reader has points"  # the message of such a requirement, which no call can fail


class Kept(NamedTuple):
    """The value of a stage at `corner`, and those after it, lie in `buffer` from its start."""

    buffer: Buffer
    parameters: tuple[str, ...]
    body: Node
    corner: tuple[Poly, ...]

    def read(self, use: Node, computed: Sequence[Node]) -> Node:
        position = tuple(at - start for at, start in zip(use.attr.position, self.corner, strict=True))
        value = build.load(Access(self.buffer.name, position), self.buffer.dtype, None, *computed)
        if use.dtype == boolean:
            return build.make("lt", build.const(0, u8), value)
        return build.cast(bounded(value, span(use)), use.dtype) if use.dtype.is_integer else value


def kept_as(body: Node) -> DType:
    return u8 if body.dtype == boolean else narrowest(body)


def computing(kept: Sequence[Kept], region: Sequence[Interval], reader: Trace) -> Trace:
    """The trace that fills the buffers of stages with one region. Its axes count from the region's start."""
    names = dict(reader.names)
    extents = (reader.facts().simplify(high - low + 1) for low, high in region)
    axes = tuple(made_up(name, extent) for name, extent in zip(kept[0].parameters, extents, strict=True))
    position = [poly(axis.name) + low for axis, (low, _) in zip(axes, region, strict=True)]
    stores = []
    for buffer, parameters, body, corner in kept:
        value = build.substitute(body, dict(zip(parameters, position, strict=True)), names)
        if value.dtype == boolean:
            value = build.make("select", value, build.const(1, u8), build.const(0, u8))
        place = tuple(at - start for at, start in zip(position, corner, strict=True))
        stores.append(Store(buffer.name, place, build.cast(value, buffer.dtype)))
    buffers = {**reader.buffers, **{each.buffer.name: each.buffer for each in kept}}
    trace = Trace(reader.name, buffers, axes, tuple(stores), reader.sources, not_empty(reader), names)
    return replace(
        trace,
        origins=reader.origins,
        keeps_factors=reader.keeps_factors,
        allows_half_sums=reader.allows_half_sums,
    )


def not_empty(trace: Trace) -> tuple[Requirement, ...]:
    """A trace's requirements, and that its window has points. What runs on its behalf may count on both."""
    tests = (build.test(extent - 1) for _, extent in trace.axes)
    return (*trace.requirements, *(Requirement(test, HAS_POINTS) for test in tests if test is not build.TRUE))


def reading_inside(trace: Trace) -> Trace:
    """A region is a box, whose corners may hold values that nobody uses. They must read nothing outside."""
    facts = reduction_facts(trace.roots, trace.facts())
    own = {axis.name for axis in trace.axes} | {node.attr.axis.name for node in find(trace.roots, "reduce")}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op not in ("load", "entry") or (
            node.op == "load" and trace.buffers[node.attr.buffer].role == "scratch"
        ):
            return build.rebuild(node, args)
        shape = node.attr.shape if node.op == "entry" else trace.buffers[node.attr.buffer].shape
        guards = [*node.attr.guards]
        for index, extent in zip(node.attr.position, shape, strict=True):
            if index.symbols & own and index.symbols <= {*own, *trace.sources}:
                bounds = (extent - 1, index, extent - 1 - index)
                guards += [bound for bound in bounds if not facts.assuming(*guards).holds(bound)]
        if any(guard.value is not None for guard in guards):
            return build.const(0, node.dtype)
        fill = () if args or not guards else (build.const(0, node.dtype),)
        return Node(node.op, node.dtype, (*fill, *args), node.attr._replace(guards=tuple(guards)))

    return trace.rewritten(rule)
