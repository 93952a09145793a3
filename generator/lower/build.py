"""Plain loops for a CPU: for each version of a kernel, one loop for each axis around its stores."""

from __future__ import annotations

from collections.abc import Mapping

from acl_gen.dsl import build
from acl_gen.dsl.graph import Axis
from acl_gen.dsl.poly import ZERO, poly

from .addresses import solid_steps
from .ir.program import LoopProgram, Parts
from .ir.statements import Branch, If, Nest, Range
from .ir.values import all_of
from .passes.window_loops import loops_over, write_of
from .version import Version, Versions

PART = "part"


def build_loops(versions: Versions, *, windowed: bool, splittable: bool = False) -> LoopProgram:
    """With `windowed`, the caller gives a range of each axis; with `splittable`, a range of equal parts."""
    trace = versions.plain.trace
    ranged = [axis.name for axis in trace.axes] if windowed else [PART] if splittable else []
    window = {axis: (f"{axis}_start'", f"{axis}_end'") for axis in ranged}
    facts = trace.facts().without(axis.name for axis in trace.axes)
    for start, end in window.values():
        facts = facts.bounding(start, 0).bounding(end, poly(start))
    given = {axis: Range(*map(poly, bounds)) for axis, bounds in window.items()}
    branches = tuple(_branch(each, given if windowed else {}) for each in versions.all)
    body = branches[0].body if branches[0].condition is build.TRUE else (If(branches),)
    return LoopProgram(
        body=() if any(axis.extent == 0 for axis in trace.axes) else body,
        target=versions.target,
        buffers={name: buffer for each in versions.all for name, buffer in each.trace.buffers.items()},
        sources=trace.sources,
        window=window,
        facts=facts,
        names={node: name for each in versions.all for node, name in each.trace.names.items()},
        blocked=versions.blocked,
        in_place=versions.in_place,
        parts=_parts(versions.main, given[PART]) if splittable and not windowed else None,
    )


def _axes_in_order(version: Version) -> list[Axis]:
    return sorted(version.trace.axes, key=lambda axis: axis.name in version.schedule.inner_axes)


def _branch(version: Version, given: Mapping[str, Range]) -> Branch:
    layout, trace, schedule = version.layout, version.trace, version.schedule
    condition, facts = layout.condition, trace.facts().assuming(*layout.limits)
    window = {axis: given.get(axis, Range(ZERO, extent)) for axis, extent in _axes_in_order(version)}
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
    """The steps of the outermost loop. A kernel with no loop is one part."""
    if not version.trace.axes:
        return Parts("", 1, wanted)
    (axis, extent), schedule = _axes_in_order(version)[0], version.schedule
    step = schedule.lanes * schedule.unroll if axis == schedule.vector else schedule.tile.get(axis, 1)
    return Parts(axis, max(1, int(extent) // step), wanted)
