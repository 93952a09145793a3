"""Chooses the schedule for a device: the lanes, the tile of a work item, and the teams of a work group."""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl.poly import Poly

from ..lower.ir.values import DOTS
from ..lower.schedule.direction import Direction, densest_axis
from . import costs
from .choices import GridSchedule, ProductTile
from .device import TARGET, Device
from .elementwise import elementwise_schedule
from .ordered import serial_schedule
from .products import panel_bytes, product_in
from .rows import row_schedule
from .steps import TUNED, usable_steps, with_authors_steps, with_tuning
from .structure import DeviceStructure


def device_schedule(structure: DeviceStructure, direction: Direction, device: Device) -> GridSchedule:
    trace = structure.trace
    group_size = costs.SMALL_GROUP if device.is_cpu or structure.summed else costs.LARGE_GROUP
    schedule = GridSchedule(
        leftover=trace.leftover.get(TARGET, "scalar" if trace.sources else "partial"),
        unroll_budget=0 if trace.sources else costs.UNROLLED_OPERATIONS,
        reduces_in_vectors=False,
        group_size=min(device.max_group_size, group_size),
        tests_lanes=not (trace.sources or device.is_cpu),
    )
    vector = direction.vector
    if structure.is_ordered:
        return serial_schedule(schedule.because(direction.reason), structure, vector, device)
    if in_panels := _in_panels(schedule, structure, device):
        return in_panels
    if vector is None:
        schedule = row_schedule(schedule.because(direction.reason), structure, device)
    elif vector in structure.served_axes:
        reason = f"The reductions do not change along {vector}, so they are computed once for all of it."
        schedule = row_schedule(schedule.because(reason), structure, device)
    else:
        schedule = _vectors(schedule.because(direction.reason), structure, vector, device)
    return with_tuning(schedule, structure)


def _in_panels(schedule: GridSchedule, structure: DeviceStructure, device: Device) -> GridSchedule | None:
    """The largest tile of a matrix product that fits the device, and leaves no unit of it idle."""
    trace = structure.trace
    vector = densest_axis(structure)
    product = (
        product_in(structure, vector) if vector and not any(map(trace.steps.get, (TARGET, TUNED))) else None
    )
    if not product or product.terms < costs.FEWEST_TERMS_OF_PANELS:
        return None
    height, width = product.rows.length, product.columns.length
    is_plain = product.terms >= costs.FEWEST_TERMS_OF_WIDE_PANELS and len(product.reduced) == 1
    preferred = (
        [costs.PANELS_OF_WORDS] if product.term.op in DOTS else ([costs.WIDE_PANELS] if is_plain else [])
    )
    for panels in (ProductTile(*each) for each in (*preferred, *costs.PANELS)):
        waste = costs.waste(height, panels.height) * costs.waste(width, panels.width)
        groups = math.prod(map(int, dict(trace.axes).values())) * waste / (panels.height * panels.width)
        fits = panels.items <= device.max_group_size and panels.rows * panels.columns <= device.accumulators
        fits &= panel_bytes(panels) <= device.local_bytes
        if fits and waste <= costs.MOST_WASTE_OF_PANELS and groups >= device.compute_units:
            return replace(
                schedule,
                vector=vector,
                lanes=costs.LANES_OF_SUMS,
                panels=panels,
                teams=1,
                group_size=panels.items,
            ).because(
                f"It is a matrix product. A work group takes {panels.height} by {panels.width} outputs, "
                "and keeps their factors in local memory."
            )
    return None


def _vectors(schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device) -> GridSchedule:
    moving = [read for read in structure.reads if read.depends_on(vector)] + structure.stores
    lanes = costs.VECTOR_BYTES // max(reference.size for reference in moving)
    schedule, is_bound = replace(schedule, vector=vector, lanes=lanes), not structure.trace.sources
    if usable_steps(structure, TARGET):
        return with_authors_steps(schedule, structure)
    if not structure.summed:
        return elementwise_schedule(schedule, structure, vector, device)
    taps = math.prod(extent or math.inf for extent in structure.summed.values())
    product = structure.matrix_product(vector)
    slides = structure.slides_along(vector) and not (product and product.axes_across(vector))
    if schedule.tests_lanes and slides and taps <= costs.MOST_TAPS_OF_A_ROW:
        return elementwise_schedule(
            replace(schedule, skips_border=False), structure, vector, device, int(taps)
        )
    has_no_tile = not (structure.contractions or any(map(structure.slides_along, structure.extents)))
    if schedule.tests_lanes and (slides or has_no_tile):
        schedule = replace(schedule, fewest_terms_at_once=costs.TERMS_AT_ONCE)
    schedule = replace(
        schedule, lanes=lanes if schedule.tests_lanes and has_no_tile else min(lanes, costs.LANES_OF_SUMS)
    )
    if product:
        if across := product.axes_across(vector):
            schedule = _matrix(schedule, structure, across[-1], device)
    elif is_bound:
        schedule = _stencil(schedule, structure, device)
    return _shared_sums(schedule, structure, vector, device) if is_bound and not device.is_cpu else schedule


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
