"""Compares a schedule with the steps and the leftover policy that the author asked for, and warns."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from acl_gen.dsl.errors import ScheduleWarning
from acl_gen.dsl.trace import Trace, Wish
from acl_gen.dsl.writing import MAX_FIELDS

from .choices import Schedule

TARGET_TITLES = {"neon": "NEON", "opencl": "OpenCL"}

_Schedule = TypeVar("_Schedule", bound=Schedule)

# A kernel is generated for each of its types and shapes, and its author need hear only once.
_given: set[tuple[tuple[str, int], str]] = set()


@dataclass(frozen=True)
class Lowering:
    """What became of a trace: the one that the loops compute, and what only its target knows."""

    scheduled: Trace
    target: str
    step_causes: Mapping[str, str] = field(default_factory=dict)  # by axis, why it takes no step
    policy_causes: Mapping[str, str] = field(default_factory=dict)  # by policy, why no row ends with it


def with_warnings(schedule: _Schedule, trace: Trace, lowering: Lowering) -> _Schedule:
    """The schedule, with a warning for each wish of `trace` that it does not meet. Python is told too."""
    if any(axis.extent == 0 for axis in trace.axes):
        return schedule
    for wish in trace.wishes:
        if wish.target == lowering.target and (message := _message(wish, schedule, trace, lowering)):
            schedule = schedule.despite(message)
            if (wish.where, message) not in _given:
                warnings.warn_explicit(message, ScheduleWarning, *wish.where)
                _given.add((wish.where, message))
    return schedule


def _message(wish: Wish, schedule: Schedule, trace: Trace, lowering: Lowering) -> str | None:
    asked = f"the step {wish.label} = {wish.value}" if wish.label else f'leftover="{wish.value}"'
    if wish.lost_in_fusion:
        cause = "it is fused with a kernel that has other axes, or choices of its own"
        return f"{wish.kernel}: {asked} is not honoured, because {cause}"
    if wish.label and wish.axis not in dict(lowering.scheduled.axes):
        missing = _why_no_axis(wish, trace)
        return missing and f"{wish.kernel}: {asked} is not honoured, because {missing}"
    why = _why_no_step(wish, schedule, lowering) if wish.label else _why_no_policy(wish, schedule, lowering)
    return why and f"{wish.kernel}: {asked} is not honoured on {TARGET_TITLES[wish.target]}, because {why}"


def _why_no_axis(wish: Wish, trace: Trace) -> str | None:
    """These causes are the same on all targets."""
    output = trace.buffers[trace.stores[0].buffer]
    extent = dict(zip(output.axes, output.shape, strict=True)).get(wish.axis)
    length = int(wish.label) if wish.label.isdecimal() else extent.value if extent else 1
    if length == 1:
        return None if wish.value == 1 else "the axis has just one element in this code"
    if wish.label.isdecimal() and output.shape[-1] == length and int(wish.label) <= MAX_FIELDS:
        cause = f"a last axis of up to {MAX_FIELDS} is written out as fields, so each step has all {length}"
        return None if wish.value == length else cause
    if wish.label.isdecimal():
        return "an axis that is declared as a number takes no step; name it, and list it under static"
    cause = "the body writes each position of that axis by itself, so no loop runs along it"
    return None if wish.value == length else cause


def _why_no_step(wish: Wish, schedule: Schedule, lowering: Lowering) -> str | None:
    is_vector, extent = wish.axis == schedule.vector, dict(lowering.scheduled.axes)[wish.axis].value
    step = schedule.lanes * schedule.unroll if is_vector else schedule.tile.get(wish.axis, 1)
    if wish.axis in lowering.step_causes:
        return lowering.step_causes[wish.axis]
    if step != wish.value:
        return f"the schedule needs a step of {step} there"
    if not is_vector and extent is not None and extent < step:
        return "the axis is shorter than that in this code"
    return None


def _why_no_policy(wish: Wish, schedule: Schedule, lowering: Lowering) -> str | None:
    trace, policy = lowering.scheduled, str(wish.value)
    if schedule.vector is None:
        return None if policy == "scalar" else "no axis of the output runs along the lanes of a vector"
    width = dict(trace.axes)[schedule.vector].value
    step = schedule.lanes * schedule.unroll
    if step == 1 or (width is not None and width % step == 0):
        return None  # nothing is left over
    instead = '; rows end with "partial"'
    if policy == "padded" and schedule.leftover != policy:
        if not trace.sources:
            return f"code for fixed shapes asks for no padding{instead}"
        return f"it needs each tensor read and written straight along its last axis, and no further{instead}"
    if policy in lowering.policy_causes:
        return lowering.policy_causes[policy]
    if policy == "overlap" and schedule.aligned:
        return f"packed constants or joined rows come in whole vectors, so none can be shifted back{instead}"
    if policy == "overlap" and schedule.period > 1:
        return f"the lanes repeat in a pattern that a shifted vector would break{instead}"
    return None if schedule.leftover == policy else f'the schedule needs "{schedule.leftover}"'
