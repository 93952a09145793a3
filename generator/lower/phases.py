"""Splits a kernel that no single window can compute into phases, which run one after another.

    rows[h] = sum(src[h, w], w)          for h: rows[h] = sum(src[h, w], w)
    cols[w] = sum(src[h, w], h)    =>    then for w: cols[w] = sum(src[h, w], h)

Outputs with different axes are phases, and so are each scatter, each stage that takes a whole buffer, and
each scan that the loops of its reader cannot carry. What phases pass to each other lies in the caller's
workspace.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import DType
from acl_gen.dsl.graph import Node, Stage, find
from acl_gen.dsl.poly import ONE, Poly, greatest, least, poly
from acl_gen.dsl.trace import Buffer, Trace

from .addresses import dense_buffer
from .ir.program import stem_of
from .serial.final_states import with_final_states_joined
from .serial.scans import outermost_scans, uncarried_scans
from .serial.scatters import scatter_masked_sums, with_private_copies, with_serial_axes
from .spreading import spread
from .stages.footprints import Footprint, own_nodes, typical, whole_region
from .stages.keeping import HAS_POINTS, Kept, computing, kept_as, not_empty, reading_inside
from .stages.placement import inline_stages, operations, place_stages
from .target import Target


@dataclass(frozen=True, eq=False)
class Phases:
    """Each trace has a window of its own, the kernel's `sources`, and only the buffers that it uses.

    `scratch` are dense buffers that the phases pass to each other. Their shapes are in the kernel's symbols.
    In a phase's own trace, such a buffer is an ordinary output, inout or input.

    A caller may cut the kernel's window along the axes `cut` alone. Each phase that has such an axis takes
    the caller's range of it, and runs whole along its other axes.
    """

    traces: tuple[Trace, ...]
    scratch: tuple[Buffer, ...]
    cut: frozenset[str]


def runs_if(phase: Trace) -> list[Poly]:
    """A phase is skipped unless each of these is >= 0."""
    readers = [condition.attr for condition, message in phase.requirements if message == HAS_POINTS]
    return [*dict.fromkeys(each for each in (*readers, *(n - 1 for _, n in phase.axes)) if each.symbols)]


def main_phase(trace: Trace, target: Target) -> Trace:
    """The one with the most work, to stand for a kernel where only one can be shown."""

    def work(phase: Trace) -> int:
        return math.prod(typical(extent) for _, extent in phase.axes) * sum(map(operations, phase.roots))

    return max(split_phases(trace, target).traces, key=work, default=trace)


def elements_of(scratch: Buffer) -> Poly:
    return math.prod((greatest(extent, 0) for extent in scratch.shape), start=ONE)


@functools.lru_cache(maxsize=2048)
def split_phases(trace: Trace, target: Target) -> Phases:
    """A kernel that needs no phases is its own only one."""
    if trace.is_phase:
        return Phases((trace,), (), frozenset())
    splitter, parts = _Splitter(target), with_final_states_joined(trace.by_window(), target)
    traces = [phase for part in parts for phase in splitter.phases(part)]
    cut = frozenset() if splitter.scratch else frozenset(dict(trace.axes)) - trace.whole_axes()
    if len(traces) == 1 and not traces[0].stores[0].is_scatter:
        return Phases((trace,), (), cut)
    traces = [each for each in traces if all(extent.symbols or int(extent) > 0 for _, extent in each.axes)]
    return Phases(tuple(map(_with_own_operands, traces)), tuple(splitter.scratch), cut)


class _Splitter:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.scratch: list[Buffer] = []

    def phases(self, part: Trace, is_region: bool = False) -> list[Trace]:
        if any(extent.value is not None and extent.value <= 0 for _, extent in part.axes):
            return [part]
        placed, places = place_stages(part, self._target, may_be_whole=True)
        if is_region:
            part = reading_inside(placed)
            placed, places = place_stages(part, self._target, may_be_whole=True)
        if whole := [each for each, place in places.items() if place == "whole"]:
            ahead, rest = self._computed_ahead(whole, placed)
            return [*self.phases(ahead, is_region=True), *self.phases(rest, is_region)]
        if not places and (scans := uncarried_scans(placed, self._target)):
            return self.phases(_as_stages(scans[0], placed), is_region)
        if part.stores[0].is_scatter:
            return self._scattering(part)
        # On a device such a scatter takes private copies, and code for any shape has promised to need no
        # workspace.
        if not places and not outermost_scans(placed) and (self._target.packs_lanes or not part.sources):
            fill, *others = scatter_masked_sums(placed)
            if others:
                return [fill, *self._scattering(others[0]), *others[1:]]
        if not places and (in_parts := spread(placed, self._target, self._reserved)):
            return [phase for each in in_parts for phase in self.phases(each)]
        return [part]

    def _reserved(self, name: str, dtype: DType, shape: Sequence[Poly]) -> Buffer:
        self.scratch.append(dense_buffer(f"{name}{len(self.scratch) or ''}'", dtype, shape))
        return self.scratch[-1]

    def _scattering(self, part: Trace) -> list[Trace]:
        part = with_serial_axes(part)
        name = f"{part.stores[0].buffer}_copies{len(self.scratch) or ''}'"
        if (copies := with_private_copies(inline_stages(part), self._target, name)) is None:
            return [part]
        (fill, scatter, combine), scratch = copies
        self.scratch.append(scratch)
        needs = not_empty(part)
        fill, scatter, combine = (
            replace(each, requirements=needs) for each in (fill, with_serial_axes(scatter), combine)
        )
        return [fill, scatter, *self.phases(combine)]

    def _computed_ahead(self, whole: list[Footprint], reader: Trace) -> tuple[Trace, Trace]:
        """The phase that computes the first of these stages and any like it, and what is left to do."""
        regions = {
            each.body: _hull([other for other in whole if other.body is each.body], reader) for each in whole
        }
        # One that both the outputs and another stage read goes first, or each would compute it for itself.
        shared = (each for each in whole if each.level and any(user is None for user, _ in each.uses))
        leader, kept = next(shared, whole[0]), dict[Node, Kept]()
        region = regions[leader.body]
        for each in whole:
            is_alike = regions[each.body] == region and each.level == leader.level
            if (
                is_alike
                and each.body not in kept
                and (each is leader or _have_one_scan(each.body, leader.body))
            ):
                name = f"{each.stage.name}{len(self.scratch) or ''}_whole'"
                shape = [reader.facts().simplify(high - low + 1) for low, high in region]
                self.scratch.append(dense_buffer(name, kept_as(each.body), shape))
                corner = tuple(low for low, _ in region)
                kept[each.body] = Kept(self.scratch[-1], each.stage.parameters, each.body, corner)

        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            is_kept = node.op == "stage" and node.args[0] in kept
            return kept[node.args[0]].read(node, args[1:]) if is_kept else build.rebuild(node, args)

        ahead = computing([*kept.values()], region, reader)
        return ahead, replace(reader, buffers=ahead.buffers).rewritten(rule)


def _hull(footprints: list[Footprint], reader: Trace) -> list[tuple[Poly, Poly]]:
    """The region that serves them all. A stage with a scan in it takes all of its shape."""
    stage, simplify = footprints[0].stage, reader.facts().simplify
    scanned = {name for scan in find([footprints[0].body], "scan") for name in scan.attr.position.symbols}
    regions = zip(*(whole_region(each, reader) for each in footprints), strict=True)
    hull = []
    for name, extent, intervals in zip(stage.parameters, stage.shape, regions, strict=True):
        lows, highs = zip(*intervals, strict=True)
        own = simplify(functools.reduce(least, lows)), simplify(functools.reduce(greatest, highs))
        hull.append((poly(0), extent - 1) if name in scanned and extent is not None else own)
    return hull


def _have_one_scan(body: Node, other: Node) -> bool:
    """Whether two values have no scans, or the same ones, so that one loop can carry them."""
    return {scan.args for scan in find([body], "scan")} == {scan.args for scan in find([other], "scan")}


def _as_stages(scan: Node, reader: Trace) -> Trace:
    """With each state of a scan read from a whole buffer, in which it runs along an axis of its own."""
    axes = dict(reader.axes)
    axes |= {
        node.attr.axis.name: node.attr.axis.extent
        for node in own_nodes(reader.roots)
        if node.op in ("reduce", "scan")
    }
    along, free = scan.attr.axis, frozenset().union(*(arg.free for arg in scan.args))
    others = [name for name in axes if name in free and name != along.name]
    # The axes keep the order of the window's, so that the buffer lies as the data does.
    ranks = {name: at for at, name in enumerate(axes)}
    for each in reversed(find(reader.roots, "scan")):
        ranks[each.attr.axis.name] = min(
            map(ranks.__getitem__, each.attr.position.symbols & ranks.keys()), default=len(axes)
        )
    order = sorted([*others, along.name], key=ranks.__getitem__)
    own = {name: f"{stem_of(name)}_ahead" for name in order}
    args = build.substitute_all(scan.args, {name: poly(own[name]) for name in others})
    shape = tuple(along.extent if name == along.name else axes[name] for name in order)

    def as_stage(node: Node) -> Node:
        body = Node("scan", node.dtype, tuple(args), node.attr._replace(position=poly(own[along.name])))
        position = tuple(node.attr.position if name == along.name else poly(name) for name in order)
        stage = Stage(reader.names.get(node, "scanned"), tuple(own.values()), position, shape, "whole")
        return Node("stage", node.dtype, (body,), stage)

    return reader.replaced(
        {node: as_stage(node) for node in find(reader.roots, "scan") if node.args == scan.args}
    )


def _with_own_operands(phase: Trace) -> Trace:
    """Without the buffers that the phase does not use, nor the steps for axes that it does not have."""
    written = {store.buffer for store in phase.stores}
    read = {node.attr.buffer for node in find(phase.roots, "load")}
    axes = {axis.name for axis in phase.axes} | {n.attr.axis.name for n in find(phase.roots, "reduce")}
    buffers = {}
    for name, buffer in phase.buffers.items():
        in_part = any(each.buffer == name and each.condition is not build.TRUE for each in phase.stores)
        is_updated = name in read or buffer.role == "inout" or phase.stores[0].is_scatter or in_part
        if name in written:
            buffers[name] = replace(buffer, role="inout" if is_updated else "output")
        elif name in read:
            buffers[name] = replace(buffer, role="input") if buffer.role == "scratch" else buffer
    return replace(
        phase,
        is_phase=True,
        buffers=buffers,
        steps={key: {a: n for a, n in steps.items() if a in axes} for key, steps in phase.steps.items()},
        leftover={key: "partial" if policy == "padded" else policy for key, policy in phase.leftover.items()},
        wishes=tuple(wish for wish in phase.wishes if not wish.axis or wish.axis in axes),
        origins=tuple(origin for origin in phase.origins if not origin.buffer or origin.buffer in buffers),
    )
