"""A trace as a NEON function."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.graph import find
from acl_gen.dsl.trace import Trace

from ..c.function import function, plain_function
from ..c.routine import Routine
from ..lower.build import build_loops
from ..lower.index_widths import fits_32_bits
from ..lower.ir.program import LoopProgram
from ..lower.passes import LOOP_PASSES, STEP_PASSES, run_passes
from ..lower.stages.placement import inline_stages
from ..lower.symmetries import with_symmetries
from ..lower.target import Target
from ..lower.version import Versions
from ..lower.versions import plan_versions
from ..lower.watching import Watcher, held_back
from . import sme
from .cpus import DEFAULT_CPU, Cpu, find_cpu
from .selection import Neon

_TABLE_BYTES = 256  # as many as a byte can index
_TABLE_BYTES_OF_ARMV7 = 64  # a quarter of its registers
_SCRATCH_BYTES = 32 * 1024  # of the stack, for panels


def _dot_bytes(cpu: Cpu) -> int:
    """How many products of bytes one instruction adds to a lane."""
    if "dotprod" not in cpu.features:  # i8mm takes rows in pairs, and leaves an odd one to dotprod
        return 0
    return 8 if "i8mm" in cpu.features else 4


def target_for(cpu: Cpu) -> Target:
    return Target(
        "neon",
        registers=cpu.vector_registers,
        dot_bytes=_dot_bytes(cpu),
        builds_dots="dotprod" not in cpu.features,
        has_fast_fma=cpu.has_fma,
        fuses_by_lane=not cpu.is_32_bit,
        sums_f16="fp16" in cpu.features,
        dots_bf16="bf16" in cpu.features,
        packs_lanes=True,
        divides_integers=False,
        shifts_left_only=True,
        reloads=True,
        table_bytes=_TABLE_BYTES_OF_ARMV7 if cpu.is_32_bit else _TABLE_BYTES,
        scratch_bytes=_SCRATCH_BYTES,
    )


def planned(trace: Trace, cpu: Cpu, constants: Mapping[str, Array] | None = None) -> Versions:
    """The schedules that `routine` follows."""
    return plan_versions(trace, target_for(cpu), constants, Watcher())


def routine(
    trace: Trace,
    name: str,
    cpu: Cpu | str | None = None,
    *,
    constants: Mapping[str, Array] | None = None,
    splittable: bool = False,
) -> Routine:
    """`constants` are the arrays of a bound trace's constant buffers; with them, packing is done now."""
    cpu, trace, watcher = find_cpu(cpu), with_symmetries(trace, constants), Watcher(name)

    def lowered(target: Target) -> tuple[Routine, Versions]:
        versions = plan_versions(trace, target, constants, watcher)
        program = build_loops(versions, windowed=trace.is_windowed, splittable=splittable)
        program = run_passes(program, LOOP_PASSES + STEP_PASSES, watcher)
        neon = _dialect(trace, program, cpu)
        return replace(function(versions, program, neon, name), features=frozenset(neon.features)), versions

    if cpu.has_sme2 and any(node.attr.kind == "add" for node in find(trace.roots, "reduce")):
        with held_back() as show:
            streaming = sme.with_streaming_function(*lowered(_in_tiles(target_for(cpu))))
        if streaming:
            show()
            return streaming
    return lowered(target_for(cpu))[0]


def _in_tiles(target: Target) -> Target:
    """The NEON loops then read the weights as outer products do."""
    return replace(target, tile_columns=sme.TILE_COLUMNS, dot_bytes=4, sums_f16=False)


def scalar_routine(trace: Trace, name: str, cpu: Cpu = DEFAULT_CPU) -> Routine:
    """Plain loops over the whole trace, which need no libm."""
    return plain_function(trace, lambda program: _dialect(trace, program, cpu), name)


def _dialect(trace: Trace, program: LoopProgram, cpu: Cpu) -> Neon:
    neon = Neon(program.buffers, program.names, cpu)
    if cpu.is_32_bit and not fits_32_bits(inline_stages(trace)):
        neon.index_type = "int64_t"
    return neon
