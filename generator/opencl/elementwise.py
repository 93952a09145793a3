"""The schedule of a kernel with no long reduction.

It is shaped so that loads and stores are wide and aligned.
"""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl.dtypes import f32, u8
from acl_gen.dsl.trace import Trace

from ..lower.structure import FIELD_COUNTS, Reference
from . import costs
from .choices import GridSchedule
from .device import TARGET, Device
from .structure import DeviceStructure


def elementwise_schedule(
    schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device, taps: int = 1
) -> GridSchedule:
    """A stencil of so many `taps` is written out."""
    trace = structure.trace
    schedule = schedule.because(f"A work item takes {costs.VECTOR_BYTES} bytes of the widest tensor.")
    if trace.sources:
        return schedule
    for read in structure.reads:
        across = next(filter(read.is_dense_either_way, structure.extents), None)
        if across and (read.bytes_along(vector) or 0) > costs.VECTOR_BYTES * read.size:
            return _transposing(schedule, structure, read, across)
    if (structure.extents[vector] or 0) < schedule.lanes and structure.has_calls_for_whole_rows(vector):
        return schedule.because("Its short rows are not joined, as each lane would repeat a row's functions.")
    if device.is_cpu or TARGET in trace.leftover:
        return schedule
    records = (
        math.gcd(costs.VECTOR_BYTES, each.bytes_along(vector) or each.size) for each in structure.stores
    )
    schedule = replace(schedule, lanes=min(schedule.lanes, costs.VECTOR_BYTES // max(records)))
    if any(
        structure.class_of(read, vector) == "computed" and not _is_small(read, trace)
        for read in structure.reads
    ):
        schedule = replace(schedule, lanes=min(schedule.lanes, costs.LANES_OF_A_GATHER))
    while schedule.lanes > costs.LANES_OF_SUMS and schedule.items(trace) < device.busy_items:
        schedule = replace(schedule, lanes=schedule.lanes // 2)
    if exchanging := _exchanging(schedule, structure, vector, device):
        return exchanging
    if taps > 1:
        schedule = replace(schedule, unroll_budget=costs.UNROLLED_STENCIL)
    if _needs_skew(schedule, structure, vector):
        return replace(schedule, skewed=True).because(
            "Its rows start anywhere, so each is cut where it is aligned."
        )
    return _with_tile(schedule, structure, vector, device, taps) or replace(schedule, flat=True)


def _transposing(
    schedule: GridSchedule, structure: DeviceStructure, read: Reference, across: str
) -> GridSchedule:
    side = math.gcd(
        costs.VECTOR_BYTES // read.size, costs.SIDE_OF_A_TRANSPOSED_BLOCK, structure.extents[across] or 1
    )
    if schedule.tests_lanes and side > 1:
        schedule = replace(
            schedule, tile={across: side}, lanes=min(schedule.lanes, costs.SIDE_OF_A_TRANSPOSED_BLOCK)
        )
    return replace(schedule, columns=costs.COLUMNS_OF_A_TRANSPOSED_PATCH, across=across).because(
        f"{read.buffer} lies side by side along {across}, so a group covers a patch of both axes."
    )


def _is_small(read: Reference, trace: Trace) -> bool:
    return math.prod(map(int, trace.buffers[read.buffer].shape)) <= 1 << u8.bits


def _exchanging(
    schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device
) -> GridSchedule | None:
    """Where an item has several chunks to store, and whole groups cover the window."""
    record = structure.stores[0].bytes_along(vector) or 0
    size = math.gcd(schedule.items(structure.trace), schedule.group_size)
    is_even = (structure.extents[vector] or 0) % schedule.lanes == 0 and size >= costs.WARP
    is_wide = costs.VECTOR_BYTES < record * schedule.lanes <= device.local_bytes // size // 2
    if not (is_even and is_wide) or structure.summed:
        return None
    reason = "An item has several chunks to store, so a group first sorts them in local memory."
    return replace(schedule, exchanges=True, group_size=size).because(reason)


def _needs_skew(schedule: GridSchedule, structure: DeviceStructure, vector: str) -> bool:
    """Joined rows are aligned too, but then each lane of a stencil would have to find its own row."""
    (store, *others), width = structure.stores, structure.extents[vector] or 0
    is_wide = width >= costs.STEPS_OF_A_SKEWED_ROW * schedule.lanes and schedule.lanes > 1
    is_narrow_row = store.size < f32.size and store.is_dense_along(vector)
    return not others and is_wide and is_narrow_row and not structure.has_aligned_rows(vector)


def _with_tile(
    schedule: GridSchedule, structure: DeviceStructure, vector: str, device: Device, taps: int
) -> GridSchedule | None:
    for field, extent in reversed(structure.extents.items()):
        has_fields = any(read.is_dense_along(field) and read.depends_on(vector) for read in structure.reads)
        if field != vector and extent in FIELD_COUNTS and has_fields:
            return replace(schedule, tile={field: extent}).because(
                f"All {extent} fields along {field} are read at once."
            )
    axis = next(
        (each for each in reversed(structure.extents) if each != vector and structure.slides_along(each)),
        None,
    )
    work = sum(vector in node.free for node in structure.trace.nodes()) * taps * schedule.lanes
    rows = costs.ROWS_OF_A_STENCIL
    while axis and rows > 1:
        tiled = replace(schedule, tile={axis: rows})
        is_small = rows * work <= costs.MOST_STENCIL_LANE_OPERATIONS and rows <= (
            structure.extents[axis] or 0
        )
        if is_small and tiled.items(structure.trace) >= costs.STENCIL_WAVES * device.busy_items:
            return tiled.because(f"It is a stencil, so {rows} points along {axis} share their loads.")
        rows //= 2
    return schedule if taps > 1 else None
