"""A kernel's declaration, with the code and the schedule that it gets on each target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.trace import Trace

from .. import opencl
from ..c.routine import Routine
from ..lower.schedule.choices import Schedule
from ..neon.cpus import Cpu
from ..neon.routines import planned
from .rows import Row, telling_rows


class ShownCode(NamedTuple):
    declaration: str
    neon: Routine
    opencl: opencl.DeviceRoutine
    schedule: Schedule  # on NEON
    aligned: bool  # vectors start at multiples of their lanes, so none can be shifted
    rows: list[Row]


def code_of(
    trace: Trace,
    neon: Routine,
    kernel: opencl.DeviceRoutine,
    cpu: Cpu,
    constants: Mapping[str, Array] | None = None,
) -> ShownCode:
    versions = planned(trace, cpu, constants)
    schedule = versions.main.schedule
    return ShownCode(trace.declaration, neon, kernel, schedule, schedule.aligned, telling_rows(versions))
