"""A workload's cost as a report, in the form that `bench --json` prints."""

from __future__ import annotations

import json
from typing import Any

from ..neon.host import IS_ARM_HOST
from ..progress import doing
from . import recording, replay
from .cores import SectionWork, core_for, limit
from .jobs import work_of
from .loops import hot_code
from .workload import Workload, toolchain_for

VERSION = 1

Report = dict[str, Any]


def is_modelled() -> bool:
    return not IS_ARM_HOST


def require_tools() -> None:
    if is_modelled():
        recording.plugin()
        replay.llvm_mca()


def measure(workload: Workload, compiler: str | None = None) -> Report:
    with doing("measuring"):
        if workload.cpu.is_32_bit:
            return counted(workload, compiler)
        return modelled(workload, compiler) if is_modelled() else timed(workload, compiler)


def timed(workload: Workload, compiler: str | None, seconds: float = 1) -> Report:
    tools = toolchain_for(workload.cpu, compiler)
    times = json.loads(recording.run([workload.executable(tools), "--json", str(seconds)]))
    return report_of_times(workload, times, tools.version)


def report_of_times(workload: Workload, times: Report, compiler: str) -> Report:
    """`times` is what the executable prints."""
    layers = [
        _described(work) | {"nanoseconds": time}
        for work, time in zip(_sections(workload), times["sections"], strict=True)
    ]
    totals = {"runs": times["runs"], "nanoseconds": times["nanoseconds"]}
    return _report(workload, "timed", compiler, totals, layers, "nanoseconds")


def counted(workload: Workload, compiler: str | None) -> Report:
    """For a core that llvm-mca has no sound model of."""
    tools = toolchain_for(workload.cpu, compiler)
    counts = recording.record([workload.executable(tools), "--once"], workload.cpu).instructions
    layers = [
        _described(work) | {"instructions": count}
        for work, count in zip(_sections(workload), counts, strict=True)
    ]
    return _report(workload, "counted", tools.version, {"instructions": sum(counts)}, layers, "instructions")


def modelled(workload: Workload, compiler: str | None, sample: int = replay.SAMPLE) -> Report:
    cpu, core = workload.cpu, core_for(workload.cpu)
    tools = toolchain_for(cpu, compiler, core.name)
    recorded = recording.record([workload.executable(tools), "--once"], cpu)
    listing = replay.disassemble(recorded)
    cycles, layers = replay.cycles(recorded, listing, core, sample), list[Report]()
    for at, work in enumerate(_sections(workload)):
        hot, fewest = hot_code(recorded, listing, at), limit(work, cpu)
        layers.append(
            _described(work)
            | {
                "instructions": recorded.instructions[at],
                "modelled_cycles": cycles[at],
                "limit_cycles": fewest.cycles,
                "limit_set_by": fewest.set_by,
                "vector_spills": hot.vector_spills,
                "scalar_spills": hot.scalar_spills,
                "hot_bytes": hot.bytes,
                "hot_blocks": [block._asdict() for block in hot.blocks],
            }
        )
    totals = {
        key: sum(layer[key] for layer in layers)
        for key in ("instructions", "modelled_cycles", "limit_cycles")
    }
    about = {"core": core.title, "llvm_mca": replay.llvm_mca()[1]}
    return _report(workload, "modelled", tools.version, about | totals, layers, "modelled_cycles")


def on_cores(workload: Workload, compiler: str | None) -> Report:
    """Of a workload whose layers are cut into shares: each takes as long as its longest share."""
    core, shares = core_for(workload.cpu), workload.shares
    recorded = recording.record(
        [workload.executable(toolchain_for(workload.cpu, compiler, core.name)), "--once"], workload.cpu
    )
    cycles = replay.cycles(recorded, replay.disassemble(recorded), core, replay.SAMPLE)
    longest = [max(cycles[at : at + shares]) for at in range(0, len(cycles), shares)]
    return {"cores": shares, "modelled_cycles_on_cores": sum(longest), "longest_shares": longest}


def _sections(workload: Workload) -> list[SectionWork]:
    return [*map(work_of, workload.job.program.layers)]


def _described(work: SectionWork) -> Report:
    return {
        "name": work.name,
        "operators": work.operators,
        "type": work.dtype.name,
        "shape": work.shape,
        "multiply_adds": work.multiply_adds,
    }


def _report(
    workload: Workload, method: str, compiler: str, totals: Report, layers: list[Report], cost: str
) -> Report:
    whole = sum(layer[cost] for layer in layers) or 1
    about = {"title": workload.title, "method": method, "cpu": workload.cpu.name, "compiler": compiler}
    shared = [layer | {"share": round(layer[cost] / whole, 4)} for layer in layers]
    return {"version": VERSION} | about | totals | {"layers": shared}
