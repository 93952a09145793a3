"""Chooses the schedule for a device: the lanes, the tile of a work item, and the teams of a work group."""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl.poly import Poly

from ..lower.ir.values import DOTS
from ..lower.schedule.direction import Direction
from . import costs
from .choices import TARGET, GridSchedule
from .device import Device
from .steps import usable_steps, with_authors_steps, with_tuning
from .structure import DeviceStructure


def device_schedule(structure: DeviceStructure, direction: Direction, device: Device) -> GridSchedule:
    trace = structure.trace
    group_size = costs.SMALL_GROUP if device.is_cpu or structure.summed else costs.LARGE_GROUP
    schedule = GridSchedule(
        leftover=trace.leftover.get(TARGET, "scalar" if trace.sources else "partial"),
        unroll_budget=0 if trace.sources else costs.UNROLLED_OPERATIONS,
        reduces_in_vectors=False,
        group_size=min(device.max_group_size, group_size),
    )
    vector = direction.vector
    if structure.is_ordered:
        return _ordered(schedule.because(direction.reason), structure, vector)
    if vector is None:
        schedule = _rows(schedule.because(direction.reason), structure, device)
    elif vector in structure.served_axes:
        reason = f"The reductions do not change along {vector}, so they are computed once for all of it."
        schedule = _rows(schedule.because(reason), structure, device)
    else:
        schedule = _vectors(schedule.because(direction.reason), structure, vector, device)
    return with_tuning(schedule, structure)


def _ordered(schedule: GridSchedule, structure: DeviceStructure, vector: str | None) -> GridSchedule:
    """A work item walks the serial axes whole, and no point is computed twice."""
    if structure.trace.serial:
        schedule = schedule.because(f"A work item runs along all of {', '.join(structure.trace.serial)}.")
    if vector is None:
        return schedule
    moving = [read for read in structure.reads if read.depends_on(vector)] + structure.stores
    lanes = costs.VECTOR_BYTES // max(reference.size for reference in moving)
    leftover = "scalar" if schedule.leftover == "scalar" else "partial"
    schedule = replace(schedule, vector=vector, lanes=lanes, leftover=leftover)
    return with_authors_steps(schedule, structure) if usable_steps(structure, TARGET) else schedule


def _vectors(schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device) -> GridSchedule:
    moving = [read for read in structure.reads if read.depends_on(vector)] + structure.stores
    lanes = costs.VECTOR_BYTES // max(reference.size for reference in moving)
    schedule, is_bound = replace(schedule, vector=vector, lanes=lanes), not structure.trace.sources
    if usable_steps(structure, TARGET):
        return with_authors_steps(schedule, structure)
    if not structure.summed:
        return _elementwise(schedule, structure, vector, device)
    schedule = replace(schedule, lanes=min(lanes, costs.LANES_OF_SUMS))
    if product := structure.matrix_product(vector):
        if across := product.axes_across(vector):
            schedule = _matrix(schedule, structure, across[-1], device)
    elif is_bound:
        schedule = _stencil(schedule, structure, device)
    return _shared_sums(schedule, structure, vector, device) if is_bound and not device.is_cpu else schedule


def _elementwise(
    schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device
) -> GridSchedule:
    trace = structure.trace
    schedule = schedule.because(f"A work item takes {costs.VECTOR_BYTES} bytes of the widest tensor.")
    if trace.sources:
        return schedule
    for read in structure.reads:
        slope = read.address.slope(vector)
        is_far = slope is not None and abs(slope.value or 0) > costs.VECTOR_BYTES
        if is_far and (across := next(filter(read.is_dense_along, structure.extents), None)):
            return replace(schedule, columns=costs.COLUMNS_OF_A_TRANSPOSED_PATCH, across=across).because(
                f"{read.buffer} lies side by side along {across}, so a group covers a patch of both axes."
            )
    if (structure.extents[vector] or 0) < schedule.lanes and structure.has_calls_for_whole_rows(vector):
        return schedule.because("Its short rows are not joined, as each lane would repeat a row's functions.")
    return replace(schedule, flat=not device.is_cpu and TARGET not in trace.leftover)


def _matrix(
    schedule: GridSchedule, structure: DeviceStructure, row_axis: str, device: Device
) -> GridSchedule:
    """Rows of one factor against columns of the other: the largest tile that leaves the device busy."""
    trace = structure.trace
    if trace.sources:
        reason = f"It is a matrix product of any shape, so a work item takes {costs.ROWS_FOR_ANY_SHAPE} rows."
        return replace(schedule, tile={row_axis: costs.ROWS_FOR_ANY_SHAPE}).because(reason)
    extents = dict(trace.axes)
    height, width = int(extents[row_axis]), int(extents[str(schedule.vector)])
    choices = []
    for unroll in costs.VECTORS_IN_A_STEP:
        step = unroll * schedule.lanes
        if unroll == 1 or width % step == 0:
            for rows in range(1, min(height, costs.MOST_ROWS, device.accumulators // step) + 1):
                choices.append(replace(schedule, unroll=unroll, tile={row_axis: rows} if rows > 1 else {}))

    def cost(choice: GridSchedule) -> float:
        idleness = device.busy_items / choice.items(trace)
        return costs.matrix_tile(choice.tile.get(row_axis, 1), choice.step, height, idleness)

    best = min(choices, key=cost)
    rows = best.tile.get(row_axis, 1)
    return replace(
        best,
        columns=costs.COLUMNS_OF_A_MATRIX_PATCH,
        across=row_axis,
        unroll_budget=costs.UNROLLED_TERMS * rows * best.unroll,
        group_size=min(device.max_group_size, costs.LARGE_GROUP),
    ).because(
        f"It is a matrix product. A tile of {rows} by {best.step} outputs needs the fewest loads "
        "of those that fit the registers and keep the device busy."
    )


def _stencil(schedule: GridSchedule, structure: DeviceStructure, device: Device) -> GridSchedule:
    """Tiles along the axes where neighbouring outputs read the same elements."""
    taps = math.prod(extent or math.inf for extent in structure.summed.values())
    if taps > costs.MOST_TAPS:
        return schedule
    positions, trace = _tap_positions(structure), structure.trace
    moved = {symbol for position in positions for symbol in position.symbols} - {schedule.vector}
    sliding = [axis for axis in reversed(trace.axes) if axis.name in moved]
    tiles: list[tuple[int, ...]] = [*costs.STENCIL_TILES]
    room = device.accumulators
    if sliding and _is_dense_in_bytes(structure, positions, sliding[0].name):
        # Four bytes share a register, so more outputs fit, and more loads are needed to fill the memory bus.
        width = min(costs.WIDTHS_OF_A_BYTE_TILE, key=lambda step: costs.waste(int(sliding[0].extent), step))
        tiles.append((width, costs.HEIGHT_OF_A_BYTE_TILE))
        room *= costs.ROOM_FOR_BYTES
    best = replace(schedule, unroll_budget=costs.UNROLLED_STENCIL, skips_border=False)
    for steps in tiles:
        tile = {name: min(step, int(extent)) for (name, extent), step in zip(sliding, steps, strict=False)}
        choice, points = replace(best, tile=tile), math.prod(steps)
        fits = points * schedule.lanes <= room and points * taps <= costs.MOST_STENCIL_OPERATIONS
        if fits and choice.items(trace) >= costs.STENCIL_WAVES * device.busy_items:
            best = choice
    if not best.tile:
        return best
    points = math.prod(best.tile.values())
    return best.because(
        f"It is a stencil of {taps} taps, so the {points} points of a tile share their loads."
    )


def _tap_positions(structure: DeviceStructure) -> list[Poly]:
    """Where the reductions read. The guards of a border tell the axes that slide from those that do not."""
    summed = [read for read in structure.reads if any(map(read.depends_on, structure.summed))]
    guards = [guard for read in summed if read.load for guard in read.load.attr.guards]
    return guards or [read.address for read in summed]


def _is_dense_in_bytes(structure: DeviceStructure, positions: list[Poly], axis: str) -> bool:
    """Whether a stencil takes dot products of bytes, and moves along `axis` by one tap."""
    has_dots = any(node.op in DOTS for node in structure.trace.nodes())
    moving = [position for position in positions if axis in position.symbols]
    return has_dots and any(at.slope(axis) == at.slope(tap) for at in moving for tap in structure.summed)


def _shared_sums(
    schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device
) -> GridSchedule:
    """Where few outputs have long reductions, several work items share each."""
    axis = structure.split_axis(vector)
    if axis is None or structure.served_axes:
        return schedule
    # All items must take one path, as they meet at barriers, so the lanes have to divide the row.
    even = replace(schedule, lanes=math.gcd(schedule.lanes, structure.extents[vector] or 1))
    items, terms = even.items(structure.trace), math.prod(extent or 1 for extent in structure.summed.values())
    wanted_items = device.busy_items if schedule.tile else costs.UNTILED_WAVES * device.busy_items
    members = 1
    while (
        int(axis.extent) % (2 * members) == 0
        and terms >= costs.terms_worth_doubling(members)
        and members * items < wanted_items
        and 2 * members < device.max_group_size
    ):
        members *= 2
    if members == 1:
        return schedule
    teams = math.gcd(items, costs.WARP, device.max_group_size // members)
    return replace(even, group_size=members * teams, teams=teams, columns=0).because(
        f"The outputs are too few to keep the device busy, so {members} work items share each reduction."
    )


def _rows(schedule: GridSchedule, structure: DeviceStructure, device: Device) -> GridSchedule:
    """The data is densest along a reduction, so neighbouring work items take neighbouring terms of it."""
    length = max((axis.extent.value or costs.UNKNOWN_ROW for axis in structure.dense_axes), default=0)
    extents = [extent for axis, extent in structure.extents.items() if axis not in structure.served_axes]
    rows = math.prod(extent or device.busy_items for extent in extents)
    has_many_rows = not structure.trace.sources and rows >= device.busy_items
    teams = math.gcd(rows, costs.MOST_TEAMS_OF_SHORT_ROWS) if has_many_rows else 1
    if device.is_cpu or device.max_group_size < costs.WARP:
        return schedule.because("A work item takes a whole row, as teams of them do not pay on this device.")
    if length < (costs.SHORTEST_SHARED_ROW if teams > 1 else costs.WARP):
        return schedule.because("A work item takes a whole row, as too few terms lie side by side to share.")
    sizes = [size for longest, size in costs.MEMBERS_OF_SHORT_ROWS.items() if length <= longest]
    if teams > 1 and sizes:  # a group for each short row would mostly wait
        members = min(*sizes, device.max_group_size // teams)
    else:
        members, teams = _members_of_a_long_row(length, rows, device), 1
    return replace(schedule, group_size=members * teams, teams=teams).because(
        f"{members} work items share a row, and combine their results in local memory."
    )


def _members_of_a_long_row(length: int, rows: int, device: Device) -> int:
    members = costs.WARP
    while 2 * members <= min(device.max_group_size, length):
        if length <= costs.TERMS_OF_A_MEMBER * members and rows * members >= device.busy_items:
            break
        members *= 2
    return members
