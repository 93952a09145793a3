"""The schedule of a kernel with a scan or a scatter, in which no point is computed twice."""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl.graph import Axis, find

from ..lower.ir.values import CARRIED
from ..lower.serial.scatters import local_bins
from . import costs
from .choices import GridSchedule
from .device import TARGET, Device
from .steps import usable_steps, with_authors_steps
from .structure import DeviceStructure


def serial_schedule(
    schedule: GridSchedule, structure: DeviceStructure, vector: str | None, device: Device
) -> GridSchedule:
    trace = structure.trace
    last = next((axis for axis in reversed(trace.axes) if axis.name in trace.serial[-1:]), None)
    if last and (bins := local_bins(trace, device)):
        size = min(device.max_group_size, costs.LARGE_GROUP * 2)
        return replace(schedule, bins=bins, teams=1, group_size=size, run=structure.run_along(last)).because(
            "A work group updates its part of the output in local memory, with atomic operations."
        )
    if last and structure.carried and schedule.tests_lanes:
        if vector is None and _may_be_shared(structure, last):
            return _in_a_team(schedule, structure, last, device)
        if not structure.summed:
            most = max(costs.STEPS_AT_ONCE, 1 if vector else structure.run_along(last))
            schedule = replace(schedule, run=math.gcd(most, int(last.extent)))
    if trace.serial:
        schedule = schedule.because(f"A work item runs along all of {', '.join(trace.serial)}.")
    if vector is None:
        return schedule
    moving = [read for read in structure.reads if read.depends_on(vector)] + structure.stores
    lanes = costs.VECTOR_BYTES // max(reference.size for reference in moving)
    leftover = "scalar" if schedule.leftover == "scalar" else "partial"
    schedule = replace(schedule, vector=vector, lanes=lanes, leftover=leftover)
    return with_authors_steps(schedule, structure) if usable_steps(structure, TARGET) else schedule


def _may_be_shared(structure: DeviceStructure, axis: Axis) -> bool:
    scans, trace = structure.carried, structure.trace
    is_plain = all(node.op == "running" and not find(node.args, *CARRIED, "before") for node in scans)
    is_long = int(axis.extent) >= costs.SHORTEST_SHARED_SCAN and not structure.stores[0].is_far_along(
        axis.name
    )
    return (
        is_plain
        and is_long
        and len(trace.serial) == 1
        and not any(axis.name in node.free for node in structure.reductions)
    )


def _in_a_team(
    schedule: GridSchedule, structure: DeviceStructure, axis: Axis, device: Device
) -> GridSchedule:
    run = costs.VECTOR_BYTES // min(store.size for store in structure.stores)
    members = min(
        device.max_group_size, costs.LARGE_GROUP, 1 << (math.ceil(int(axis.extent) / run) - 1).bit_length()
    )
    return replace(schedule, teams=1, group_size=members, run=run).because(
        f"The terms of the scan may be grouped freely, so {members} work items share a row."
    )
