"""The author's steps and leftover policy, which override a CPU's schedule."""

from __future__ import annotations

import math
from dataclasses import replace

from acl_gen.dsl.trace import Trace

from ..target import Target
from .choices import Schedule


def with_authors_choices(schedule: Schedule, trace: Trace, target: Target) -> Schedule:
    steps = {axis: step for axis, step in trace.steps.get(target.key, {}).items() if axis in dict(trace.axes)}
    if policy := trace.leftover.get(target.key):
        schedule = replace(schedule, leftover=policy, narrow_rows="partial")
    if steps:
        schedule = schedule.because(f"The declaration asks for the steps {_listed(steps)}.")
    if tile := {axis: step for axis, step in steps.items() if axis != schedule.vector}:
        schedule = replace(
            schedule, tile={axis: step for axis, step in tile.items() if step > 1}, inner_axes=()
        )
    if step := steps.get(str(schedule.vector)):
        lanes = schedule.lanes if step % schedule.lanes == 0 else step
        period = schedule.period if lanes % schedule.period == 0 else 1
        schedule = replace(
            schedule, lanes=lanes, unroll=step // lanes, edge_unroll=step // lanes, period=period
        )
    if schedule.leftover == "padded":
        schedule = replace(schedule, period=1)
    if schedule.dot_form and steps:
        outputs = schedule.lanes * schedule.unroll * math.prod(schedule.tile.values())
        schedule = replace(schedule, outputs_at_once=outputs)
    return schedule


def _listed(steps: dict[str, int]) -> str:
    return ", ".join(f"{axis} = {step}" for axis, step in steps.items())
