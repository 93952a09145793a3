"""A kernel's declaration, with the code and the schedule that it gets on each target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.trace import Trace

from .. import opencl
from ..c.routine import Routine
from ..lower.schedule import Schedule
from ..lower.work import prepare
from ..neon.cpus import Cpu
from ..neon.routines import machine_for
from .rows import Row, telling_rows


class ShownCode(NamedTuple):
    declaration: str
    neon: Routine
    opencl: opencl.Routine
    schedule: Schedule  # on NEON
    aligned: bool  # vectors start at multiples of their lanes, so none can be shifted
    rows: list[Row]


def code_of(
    trace: Trace,
    neon: Routine,
    kernel: opencl.Routine,
    cpu: Cpu,
    constants: Mapping[str, Array] | None = None,
) -> ShownCode:
    work = prepare(trace, machine_for(cpu), constants)
    return ShownCode(trace.declaration, neon, kernel, work.schedule, work.aligned, telling_rows(work))
