"""Versions for a short last axis, such as the channels of a pixel, which fills no vector by itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl.graph import find
from acl_gen.dsl.poly import ZERO, poly

from . import addresses
from .layouts import Layout, short_axes
from .planning import Planner
from .schedule import costs
from .schedule.choices import Schedule
from .schedule.cpu import cpu_schedule
from .structure import Structure
from .version import Version


def joined_rows(planner: Planner, dense: Mapping[str, int]) -> Version | None:
    """The last two axes as one, for calls in which they lie end to end in every tensor that has them."""
    structure = Structure(addresses.specialize(planner.trace, dense))
    if len(structure.trace.axes) < 2:
        return None
    outer, inner = structure.trace.axes[-2:]
    pair, strides = {outer.name, inner.name}, {}
    if any(pair & node.free for node in find(structure.trace.roots, "index", "test")):
        return None
    # A few values for each channel repeat alike in every vector.
    width = inner.extent.value or 0
    repeats = width > 0 and planner.target.vector_bytes % width == 0
    for each in structure.reads + structure.stores:
        along, across = (each.address.slope(axis.name) for axis in (inner, outer))
        if not any(map(each.depends_on, pair)) or (
            repeats and each.load and across == 0 and not each.load.args
        ):
            continue
        if along != 1 or across is None or (each.load and any(pair & part.free for part in each.load.args)):
            return None
        if each.load and any(pair & guard.symbols for guard in each.load.attr.guards):
            return None
        buffer = structure.trace.buffers[each.buffer]
        if buffer.shape[-1] != inner.extent or across not in (inner.extent, *buffer.strides[-2:-1]):
            return None
        if across != inner.extent:
            if (
                str(across) not in across.symbols
                or str(across) in each.address.substitute({outer.name: 0}).symbols
            ):
                return None
            strides[str(across)] = inner.extent
    flat = addresses.substitute(structure.trace, strides, structure.trace.axes)
    flat = addresses.merge(flat, len(flat.axes) - 2)
    fitted, direction = replace(planner, trace=flat).fitted({})
    if direction.vector != inner.name or direction.dot_form:
        return None
    schedule = cpu_schedule(Structure(fitted), direction, planner.target)
    if not inner.extent.symbols:
        schedule = schedule.because("Its fields are all computed alike, so vectors run along whole rows.")
    limits = [side for name in strides for side in (poly(name) - inner.extent, inner.extent - poly(name))]
    layout = Layout("joined", dense, tuple(limits), note="Rows that lie end to end, as one.")
    return Version.of(layout, fitted, schedule)._replace(joined=(outer, inner))


def vectors_of_fields(planner: Planner, dense: Mapping[str, int]) -> Version | None:
    """One vector for each pixel, if its fields fill one, and all that they share is read from memory."""
    structure = Structure(addresses.specialize(planner.trace, dense))
    *others, field = structure.extents
    (store,), lanes = structure.stores, structure.extents[field] or 0
    if not others or structure.reductions or lanes * store.size != planner.target.vector_bytes:
        return None
    shared = [node for node in structure.trace.nodes() if node.free & {*others} and field not in node.free]
    moving = [read for read in structure.reads if any(map(read.depends_on, others))]
    if any(node.op != "load" for node in shared) or any(
        read.address.slope(field) not in (ZERO, 1) for read in moving
    ):
        return None
    schedule = Schedule(
        field,
        lanes,
        tile={
            others[-1]: min(
                costs.REGISTERS_IN_A_STEP, structure.extents[others[-1]] or costs.REGISTERS_IN_A_STEP
            )
        },
    )
    schedule = schedule.because(f"Its {lanes} fields are all computed alike, and make one vector.")
    whole_axes = tuple(axis for axis in short_axes(structure) if axis != field)
    return Version.of(
        Layout("pixels", dense, whole_axes=whole_axes), planner.in_narrow_lanes(planner.trace), schedule
    )
