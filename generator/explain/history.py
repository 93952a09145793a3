"""A routine, with the kernel as it was after each step on the way there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.trace import Trace

from .. import neon, opencl
from ..c.routine import Routine
from ..lower import addresses
from ..lower.ir.program import LoopProgram
from ..lower.layouts import dense_strides
from ..lower.phases import main_phase
from ..lower.schedule.choices import Schedule
from ..lower.structure import Structure
from ..lower.version import Versions
from ..lower.watching import watching
from ..neon.cpus import Cpu
from ..neon.routines import target_for

AnyRoutine = Routine | opencl.DeviceRoutine

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False)
class History:
    trace: Trace  # as it was written
    routine: AnyRoutine
    steps: list[tuple[str, object]]  # the name of each, and what it gave
    cpu: Cpu | None = None  # None for OpenCL

    def last(self, kind: type[_Value]) -> _Value:
        return next(value for _, value in reversed(self.steps) if isinstance(value, kind))

    @property
    def target(self) -> str:
        return self.program.target.key

    @property
    def program(self) -> LoopProgram:
        return self.last(LoopProgram)

    @property
    def schedule(self) -> Schedule:
        """That for dense tensors."""
        routine = self.routine
        return self.last(Versions).main.schedule if isinstance(routine, Routine) else routine.schedule

    @property
    def structure(self) -> Structure:
        """Of what the loops for dense tensors compute."""
        if isinstance(self.routine, Routine):
            return Structure(self.last(Versions).main.trace)
        return Structure(addresses.specialize(self.last(Trace), dense_strides(self.trace)))

    def operands_in(self, buffer: str) -> list[str]:
        """The author's buffers that a packed array is made of; for any other buffer, itself."""
        for array in self.routine.packed:
            if array.name == buffer:
                return [*dict.fromkeys(load.attr.buffer for load in addresses.loads(array.trace.roots))]
        return [buffer]


def on_neon(
    trace: Trace, name: str, cpu: Cpu, constants: Mapping[str, Array] | None = None, splittable: bool = False
) -> History:
    """Of the main phase, if there are several."""
    trace = main_phase(trace, target_for(cpu))
    return _watched(
        trace, lambda: neon.routine(trace, name, cpu, constants=constants, splittable=splittable), cpu
    )


def on_opencl(
    trace: Trace,
    name: str,
    device: opencl.Device | None = None,
    constants: Mapping[str, Array] | None = None,
    alignment: Mapping[str, int] | None = None,
) -> History:
    trace = main_phase(trace, device or opencl.PORTABLE)
    return _watched(
        trace, lambda: opencl.routine(trace, name, device, constants=constants, alignment=alignment)
    )


def _watched(trace: Trace, generate: Callable[[], AnyRoutine], cpu: Cpu | None = None) -> History:
    steps: list[tuple[str, object]] = []
    with watching(lambda _, step, value: steps.append((step, value))):
        return History(trace, generate(), steps, cpu)
