"""A kernel's declaration, with the code and the schedule that it gets on each target."""

from __future__ import annotations

from typing import NamedTuple

from ..explain.account import Account, account_of
from ..explain.history import AnyRoutine, History
from ..lower.schedule.choices import Schedule
from ..lower.version import Versions
from .rows import Row, telling_rows


class ShownCode(NamedTuple):
    declaration: str
    neon: AnyRoutine
    opencl: AnyRoutine
    schedule: Schedule  # on NEON
    aligned: bool  # vectors start at multiples of their lanes, so none can be shifted
    rows: list[Row]
    accounts: list[Account]  # for each target


def code_of(on_cpu: History, on_device: History, spills: int | None = None) -> ShownCode:
    """`spills` are those of vector registers in a run of the NEON code, if it was measured."""
    schedule = on_cpu.schedule
    return ShownCode(
        on_cpu.trace.declaration,
        on_cpu.routine,
        on_device.routine,
        schedule,
        schedule.aligned,
        telling_rows(on_cpu.last(Versions)),
        [account_of(on_cpu, spills), account_of(on_device)],
    )
