"""The schedule of a kernel whose data lies side by side along a reduction, so that teams share its rows."""

from __future__ import annotations

import math
from dataclasses import replace

from . import costs
from .choices import GridSchedule
from .device import Device
from .structure import DeviceStructure


def row_schedule(schedule: GridSchedule, structure: DeviceStructure, device: Device) -> GridSchedule:
    """Neighbouring work items take neighbouring runs of terms."""
    if device.is_cpu or device.max_group_size < costs.WARP:
        return schedule.because("A work item takes a whole row, as teams of them do not pay on this device.")
    axis = max(structure.dense_axes, key=lambda axis: axis.extent.value or costs.UNKNOWN_ROW, default=None)
    length = (costs.UNKNOWN_ROW if axis.extent.symbols else int(axis.extent)) if axis else 0
    is_fixed = not structure.trace.is_windowed
    if not axis or length < (costs.SMALL_TEAM if is_fixed else costs.WARP):
        return schedule.because("A work item takes a whole row, as too few terms lie side by side to share.")
    extents = [extent for name, extent in structure.extents.items() if name not in structure.served_axes]
    rows, run = math.prod(extent or device.busy_items for extent in extents), structure.run_along(axis)
    members = (
        _members(length, run, rows, device)
        if is_fixed
        else max(_members(length, run, rows, device), costs.WARP)
    )
    teams = 1
    while is_fixed and teams < rows and members * teams < min(device.max_group_size, costs.LARGE_GROUP):
        teams *= 2
    return replace(schedule, group_size=members * teams, teams=teams, run=run).because(
        f"{members} work items share a row, and combine their results in local memory."
    )


def _members(length: int, run: int, rows: int, device: Device) -> int:
    members, most_terms = 1, max(costs.TERMS_OF_A_MEMBER, costs.RUNS_OF_A_MEMBER * run)
    while members < min(device.max_group_size, length // run):
        has_enough = length <= most_terms * members and rows * members >= device.busy_items
        if has_enough and members >= costs.SMALL_TEAM:
            break
        members *= 2
    return members
