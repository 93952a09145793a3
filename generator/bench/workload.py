"""A job's code, and the self-checking executable that is built from the two."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from ..c.contract_support import template_text
from ..c.render import render
from ..models.errors import printable
from ..models.output import Settings, library_of
from ..models.output.neon import run_arguments
from ..neon.cpus import Cpu
from ..neon.routines import target_for
from ..program.layers import Block
from ..program.phases import with_phases
from ..program.sizing import program_at
from ..program.turns import unrolled
from ..runtime.toolchain import Files, Toolchain, builds_for_arm
from .jobs import Job, work_of

_CTYPES = {"float16": "f16", "float32": "float", "float64": "double"}


@dataclass(frozen=True)
class Workload:
    """`sources` define the functions of bench.h, with a section for each layer of the job."""

    title: str
    cpu: Cpu
    job: Job
    sources: Files
    shares: int = 1  # the sections into which each layer is cut, as for so many threads
    is_on_device: bool = False

    def executable(self, toolchain: Toolchain) -> Path:
        job, sections = (
            self.job,
            [work_of(layer) for layer in self.job.program.layers for _ in range(self.shares)],
        )
        title = self.title if self.is_on_device else f"{self.title} ({self.cpu.name})"
        labels = [title, *map(str, sections)]
        names = [*array_names(job).values()]
        data = {name: array.tobytes() for name, array in zip(names, job.inputs, strict=False)}
        data["bench_labels"] = "\0".join(map(printable, labels)).encode()
        checks = []
        for name, output in zip(names[len(job.inputs) :], job.outputs, strict=True):
            data[name] = output.initial.tobytes()
            data[f"{name}_expected"] = output.expected.tobytes()
            data[f"{name}_checked"] = output.checked.tobytes()
            kind = output.expected.dtype.name
            checks.append((name, _CTYPES.get(kind, f"{kind}_t"), output.expected.size, output.tolerance))
        main = render("bench/main.c.j2", sections=len(sections), embedded=data, checks=checks)
        support = {name: template_text(f"bench/{name}") for name in ("bench.h", "marks.h")}
        if not self.is_on_device:
            support["bench_on_cpu.c"] = template_text("bench/on_cpu.c")
        embedded = {f"{name}.bin": content for name, content in data.items()}
        return toolchain.executable({**self.sources, **support, **embedded, "bench_main.c": main})


def array_names(job: Job) -> dict[Block, str]:
    """What the C arrays of the inputs, then the outputs, are called."""
    return {
        port.block: f"bench_array_{at}" for at, port in enumerate(job.program.inputs + job.program.outputs)
    }


def toolchain_for(cpu: Cpu, compiler: str | None, tuned_for: str | None = None) -> Toolchain:
    flags = ["-static", "-fno-pic", "-fno-pie"]
    if tuned_for:
        flags.append(f"-mtune={tuned_for}")
    return Toolchain(cpu, cross=True, compiler=compiler, flags=flags)


def toolchain_for_device(cpu: Cpu, compiler: str | None, is_for_board: bool) -> Toolchain:
    """A program that loads a driver cannot be static.

    A compiler that is named says which machine it is for.
    """
    cross = builds_for_arm(compiler) if compiler else is_for_board
    return Toolchain(cpu, cross, compiler, ["-O2"])


def specialized(title: str, cpu: Cpu, job: Job, shares: int = 1) -> Workload:
    """The C that `acl-gen compile` writes."""
    program = with_phases(job.ranged or job.program, target_for(cpu))
    fixed, outcomes = program_at(program, job.sizes), iter(job.outcomes)
    sections = tuple(layer for _, layer in unrolled(fixed.layers, lambda _: next(outcomes)))
    job = replace(job, program=replace(fixed, layers=sections), ranged=job.ranged or job.program)
    settings, names, inputs = Settings(cpu=cpu), [*array_names(job).values()], len(job.inputs)
    caller = render(
        "bench/model.c.j2",
        name=settings.name,
        inputs=names[:inputs],
        outputs=names[inputs:],
        arguments=[*run_arguments(program, settings)],
        sizes=[job.sizes[dim.symbol] for dim in program.sizes],
        counts=[job.sizes[dim.symbol] for dim in program.counters],
        shares=shares,
    )
    return Workload(title, cpu, job, {**library_of(program, settings).files, "bench_model.c": caller}, shares)
