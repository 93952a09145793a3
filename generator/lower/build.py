"""Plain loops for a CPU: for each version of a kernel, one loop for each axis around its stores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.graph import Axis, find
from acl_gen.dsl.poly import ZERO, poly

from .addresses import solid_steps, substitute
from .ir.program import LoopProgram, Parts, with_bodies
from .ir.statements import Body, Branch, If, Let, Nest, Range, Statement
from .ir.values import CARRIED, all_of
from .passes.window_loops import loops_over, write_of
from .schedule import costs
from .serial.running import window_bounds
from .stages.tiles import Tiles
from .version import Version, Versions

PART = "part"


def build_loops(versions: Versions, *, windowed: bool, splittable: bool = False) -> LoopProgram:
    """With `windowed`, the caller gives a range of each axis; with `splittable`, a range of equal parts."""
    trace = versions.tiles.whole if versions.tiles else versions.plain.trace
    ranged = [axis.name for axis in trace.axes] if windowed else [PART] if splittable else []
    window = {axis: (f"{axis}_start'", f"{axis}_end'") for axis in ranged}
    facts = trace.facts().without(axis.name for axis in trace.axes)
    for start, end in window.values():
        facts = facts.bounding(start, 0).bounding(end, poly(start))
    given = {axis: Range(*map(poly, bounds)) for axis, bounds in window.items()}
    wanted = given.pop(PART) if splittable and not windowed else None
    if versions.tiles:
        body, parts = _tiled(versions, versions.tiles, given, wanted)
    else:
        body, parts = _chosen(versions, given), wanted and _parts(versions.main, wanted)
    traces = [each.trace for step in (*versions.earlier, versions) for each in step.all]
    return LoopProgram(
        body=() if any(axis.extent == 0 for axis in trace.axes) else body,
        target=versions.target,
        buffers={name: buffer for each in traces for name, buffer in each.buffers.items()},
        sources=trace.sources,
        window=window,
        facts=facts,
        names={node: name for each in traces for node, name in each.names.items()},
        blocked=versions.blocked,
        in_place=versions.in_place,
        parts=parts,
    )


def _chosen(versions: Versions, given: Mapping[str, Range]) -> Body:
    branches = tuple(_branch(each, given) for each in versions.all)
    return branches[0].body if branches[0].condition is build.TRUE else (If(branches),)


def _tiled(
    versions: Versions, tiles: Tiles, given: Mapping[str, Range], wanted: Range | None
) -> tuple[Body, Parts | None]:
    """Parts are ranges of the outermost axis that is long enough."""
    window = {name: given.get(name, Range(ZERO, extent)) for name, extent in tiles.whole.axes}
    parts, lets = None, list[Statement]()
    if wanted:
        counts = {name: int(extent) // tiles.sizes.sizes.get(name, 1) for name, extent in tiles.whole.axes}
        axis = max(counts, key=lambda name: min(counts[name], costs.COPIES_FOR_THREADS))
        parts = Parts("", max(1, counts[axis]), wanted)
        bounds = (window[axis].end * bound // parts.total for bound in wanted)
        lets = [Let(f"{axis}_{side}'", bound) for side, bound in zip(("from", "to"), bounds, strict=True)]
        window[axis] = Range(poly(f"{axis}_from'"), poly(f"{axis}_to'"))

    def nests(number: int, ranges: Mapping[str, Range]) -> Body:
        step = tiles.steps[number]
        return _named(_chosen((*versions.earlier, versions)[number], ranges), step.name, step.note)

    return (*lets, *tiles.statements(window, nests)), parts


def _named(body: Body, name: str, note: str) -> Body:
    return tuple(
        replace(each, name=f"{name}_{each.name}".strip("_"), note=f"{note} {each.note}".strip())
        if isinstance(each, Nest)
        else with_bodies(each, lambda inner: _named(inner, name, note))
        for each in body
    )


def _axes_in_order(version: Version) -> list[Axis]:
    """The axis whose loop carries states is the innermost."""
    scanned = {node.attr.axis for node in find(version.trace.roots, *CARRIED)}
    return sorted(version.trace.axes, key=lambda axis: axis.name in {*version.schedule.inner_axes, *scanned})


def _branch(version: Version, given: Mapping[str, Range]) -> Branch:
    layout, trace, schedule = version.layout, version.trace, version.schedule.in_order_for(version.trace)
    condition, facts = layout.condition, trace.facts().assuming(*layout.limits)
    window = {axis: given.get(axis, Range(ZERO, extent)) for axis, extent in _axes_in_order(version)}
    for axis in trace.serial if trace.sources else ():
        bounds = dict(zip(map(str, window_bounds(trace, axis)), window[axis], strict=True))
        trace = substitute(trace, bounds, trace.axes)
    if version.panels:
        condition = build.make("and", condition, version.panels.condition(window))
        return Branch(condition, version.panels.statements(trace, window, facts))
    whole = [axis for axis in trace.axes if axis.name in layout.whole_axes]
    if version.joined:
        whole.append(version.joined[1])
    for axis, extent in whole:
        start, end = given.get(axis, Range(ZERO, extent))
        condition, window[axis] = (
            build.make("and", condition, all_of([-start, end - extent])),
            Range(ZERO, extent),
        )
    if version.joined:
        outer, inner = version.joined
        window[inner.name] = Range(*(bound * inner.extent for bound in given[outer.name]))
    loops = loops_over(window, schedule.vector, write_of(trace))
    return Branch(condition, (Nest(layout.name, layout.note, schedule, facts, solid_steps(trace), loops),))


def _parts(version: Version, wanted: Range) -> Parts:
    """The steps of the outermost loop. A kernel with no loop, or with a serial one there, is one part."""
    if not version.trace.axes or _axes_in_order(version)[0].name in version.trace.serial:
        return Parts("", 1, wanted)
    (axis, extent), schedule = _axes_in_order(version)[0], version.schedule
    step = schedule.lanes * schedule.unroll if axis == schedule.vector else schedule.tile.get(axis, 1)
    return Parts(axis, max(1, int(extent) // step), wanted)
