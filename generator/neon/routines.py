"""A trace as a NEON function."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.trace import Trace

from ..c.function import function, plain_function
from ..c.routine import Routine
from ..lower.machine import Machine
from ..lower.program import loop_program
from ..lower.work import prepare
from .cpus import Cpu, find_cpu
from .selection import Neon


def machine_for(cpu: Cpu) -> Machine:
    dot_bytes = 0
    if "dotprod" in cpu.features:  # i8mm takes rows in pairs, and leaves an odd one to dotprod
        dot_bytes = 8 if "i8mm" in cpu.features else 4
    return Machine("neon", dot_bytes=dot_bytes, divides_integers=False, shifts_left_only=True, reloads=True)


def routine(
    trace: Trace,
    name: str,
    cpu: Cpu | str | None = None,
    *,
    constants: Mapping[str, Array] | None = None,
    splittable: bool = False,
) -> Routine:
    """`constants` are the arrays of a bound trace's constant buffers; with them, packing is done now."""
    cpu = find_cpu(cpu)
    work = prepare(trace, machine_for(cpu), constants)
    program = loop_program(work, windowed=bool(trace.sources), splittable=splittable)
    neon = Neon(work.trace.buffers, program.names, cpu)
    return replace(function(program, neon, name), features=frozenset(neon.features))


def scalar_routine(trace: Trace, name: str) -> Routine:
    """Plain loops over the whole trace, which need no libm."""
    return plain_function(trace, Neon, name)
