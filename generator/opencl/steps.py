"""The steps of an author and of a tuning file, which override a device's schedule."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from . import costs
from .choices import GridSchedule
from .device import TARGET
from .structure import DeviceStructure

# A tuning file's steps stand under this key of Trace.steps, with the size of a work group beside the axes.
TUNED, GROUP_SIZE = "tuned opencl", "group size"


def usable_steps(structure: DeviceStructure, key: str) -> dict[str, int]:
    axes = structure.extents.keys() - structure.served_axes
    return {axis: step for axis, step in structure.trace.steps.get(key, {}).items() if axis in axes}


def with_authors_steps(schedule: GridSchedule, structure: DeviceStructure) -> GridSchedule:
    steps = usable_steps(structure, TARGET)
    schedule = _with_steps(schedule, steps, structure)
    schedule = replace(schedule, group_size=min(schedule.group_size, costs.SMALL_GROUP))
    return schedule.because(f"The declaration asks for the steps {_listed(steps)}.")


def with_tuning(schedule: GridSchedule, structure: DeviceStructure) -> GridSchedule:
    """Unlike an author's steps, these leave the rest of the default schedule as it is."""
    if not (given := structure.trace.steps.get(TUNED)):
        return schedule
    teams = 0 if schedule.vector else min(schedule.teams, 1)
    schedule = replace(
        schedule, group_size=given.get(GROUP_SIZE, schedule.group_size), teams=teams, exchanges=False
    )
    if schedule.vector and (steps := usable_steps(structure, TUNED)):
        schedule = _with_steps(schedule, steps, structure)
        schedule = replace(schedule, flat=schedule.flat and not schedule.tile)
    return schedule.because(f"The tuning file overrides that with {_listed(given)}.")


def _with_steps(schedule: GridSchedule, steps: Mapping[str, int], structure: DeviceStructure) -> GridSchedule:
    tile = {axis: step for axis, step in steps.items() if axis != schedule.vector and step > 1}
    step = steps.get(str(schedule.vector), schedule.lanes)
    lanes = math.gcd(step, costs.MOST_LANES if structure.trace.sources else schedule.lanes)
    return replace(schedule, tile=tile, lanes=lanes, unroll=step // lanes)


def _listed(steps: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {step}" for name, step in steps.items())
