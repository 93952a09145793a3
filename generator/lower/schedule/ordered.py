"""The schedule of a scan or a scatter on a CPU, where some axes run in order and no point may run twice."""

from __future__ import annotations

from dataclasses import replace

from ..structure import Structure
from ..target import Target
from . import costs
from .choices import Schedule
from .steps import with_authors_choices


def ordered_schedule(schedule: Schedule, structure: Structure, target: Target) -> Schedule:
    trace, vector = structure.trace, schedule.vector
    if vector is None:
        schedule = _one_by_one(schedule, structure)
    elif vector in trace.serial:
        lanes = structure.natural_lanes(vector, target.vector_bytes)
        widest = max(node.dtype.size for node in structure.carried)
        unroll = max(1, costs.REGISTERS_IN_A_STEP * target.vector_bytes // (lanes * widest))
        schedule = replace(schedule, lanes=lanes, unroll=unroll, edge_unroll=unroll)
    else:
        schedule = _across(schedule, structure, vector, target)
    schedule = with_authors_choices(schedule, trace, target)
    if vector in trace.serial:  # a state is that of the last lane, so every lane must count
        schedule = replace(schedule, leftover="scalar", narrow_rows="scalar")
    elif trace.stores[0].is_scatter and schedule.leftover in ("overlap", "padded"):
        schedule = replace(schedule, leftover="partial")
    # Points of a tile run in the order of its axes, which only the last serial axis leaves as it is.
    tile = {axis: step for axis, step in schedule.tile.items() if axis not in trace.serial[:-1]}
    inner_axes = trace.serial[-1:] if structure.carried and vector not in trace.serial else ()
    return replace(schedule, tile=tile, inner_axes=inner_axes)


def _one_by_one(schedule: Schedule, structure: Structure) -> Schedule:
    """A few points in each turn of the innermost loop, unless they are long anyway."""
    axes = structure.trace.serial[-1:] if structure.carried else [*structure.extents][-1:]
    operations = sum(costs.CALL_OPERATIONS if node.op == "call" else 1 for node in structure.trace.nodes())
    if not axes or structure.reductions or operations > costs.MANY_OPERATIONS:
        return schedule
    step = costs.STEPS_OF_A_SCALAR_SCAN if structure.carried else costs.UPDATES_AT_ONCE
    return replace(schedule, tile={axes[0]: step})


def _across(schedule: Schedule, structure: Structure, vector: str, target: Target) -> Schedule:
    """Vectors of independent points: several at once, as each step waits for the one before it."""
    lanes = structure.natural_lanes(vector, target.vector_bytes)
    states = {
        state: first
        for node in structure.carried
        for state, first in zip(node.attr.states, node.args, strict=False)
    }
    registers = max(1, sum(first.dtype.size for first in states.values()) * lanes // target.vector_bytes)
    unroll = max(1, min(costs.REGISTERS_IN_A_STEP, costs.REGISTERS_OF_STATES // 2 // registers))
    moving = [each for each in structure.reads + structure.stores if each.depends_on(vector)]
    turned = [each for each in moving if structure.class_of(each, vector) == "transposed"]
    if not turned or not structure.carried:
        return replace(schedule, lanes=lanes, unroll=unroll, edge_unroll=unroll)
    axis, side = structure.carried[0].attr.axis, target.vector_bytes // max(each.size for each in turned)
    # A rest of the rows is mostly a row or two, for which lanes of their own are not worth loading.
    return replace(
        schedule,
        lanes=side,
        unroll=min(unroll, 2),
        tile={axis: side},
        leftover="scalar",
        narrow_rows="scalar",
    ).because(f"The data lies side by side along {axis}, so blocks of {side} along it are transposed.")
