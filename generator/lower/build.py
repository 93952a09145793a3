"""Plain loops for a CPU: for each version of a kernel, one loop for each axis around its stores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.poly import ZERO, ceil_div, least, poly

from .addresses import solid_steps, substitute
from .ir.program import LoopProgram, Parts, with_bodies
from .ir.statements import Body, Branch, If, Let, Nest, Range, Statement
from .ir.values import all_of
from .passes.window_loops import loops_over, write_of
from .serial.running import window_bounds
from .stages.tiles import Tiles
from .threads import cut_for_threads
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
    parts, lets = None, list[Statement]()
    if wanted:
        parts, lets, given = _shared(versions, wanted)
    body = (*lets, *(_tiled(versions, versions.tiles, given) if versions.tiles else _chosen(versions, given)))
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


def _shared(versions: Versions, wanted: Range) -> tuple[Parts, list[Statement], dict[str, Range]]:
    """The parts. Where no pass can share out the loops later, also the range of the axis that is wanted."""
    cut = cut_for_threads(versions)
    if cut is None:
        return Parts("", 1, wanted), [], {}
    if not versions.tiles and not cut.extent.symbols:
        return Parts(cut.axis, cut.parts, wanted), [], {}
    first, end = (f"{cut.axis}_{side}'" for side in ("from", "to"))
    steps = ceil_div(cut.extent, cut.step)
    lets: list[Statement] = [
        Let(name, steps * bound // cut.parts) for name, bound in zip((first, end), wanted, strict=True)
    ]
    span = Range(poly(first) * cut.step, least(poly(end) * cut.step, cut.extent))
    return Parts("", cut.parts, wanted), lets, {cut.axis: span}


def _tiled(versions: Versions, tiles: Tiles, given: Mapping[str, Range]) -> Body:
    window = {name: given.get(name, Range(ZERO, extent)) for name, extent in tiles.whole.axes}

    def nests(number: int, ranges: Mapping[str, Range]) -> Body:
        step = tiles.steps[number]
        return _named(_chosen((*versions.earlier, versions)[number], ranges), step.name, step.note)

    return tiles.statements(window, nests)


def _named(body: Body, name: str, note: str) -> Body:
    return tuple(
        replace(each, name=f"{name}_{each.name}".strip("_"), note=f"{note} {each.note}".strip())
        if isinstance(each, Nest)
        else with_bodies(each, lambda inner: _named(inner, name, note))
        for each in body
    )


def _branch(version: Version, given: Mapping[str, Range]) -> Branch:
    layout, trace, schedule = version.layout, version.trace, version.schedule.in_order_for(version.trace)
    condition, facts = layout.condition, trace.facts().assuming(*layout.limits)
    window = {axis: given.get(axis, Range(ZERO, extent)) for axis, extent in version.axes_in_order()}
    for axis in trace.serial if trace.is_windowed else ():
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
