"""Builds a call's code or its C loop, checks the result against numpy, and models its cycles."""

from __future__ import annotations

import subprocess
from dataclasses import replace

from neon_figures import CPU, Figure, remembered

from acl_gen.generator.bench import measuring
from acl_gen.generator.bench.calls import Invocation
from acl_gen.generator.bench.jobs import ExpectedOutput, Job
from acl_gen.generator.bench.workload import Workload, array_names, toolchain_for

from .cases import Case, loops_source

SAMPLE = 20_000  # instructions that llvm-mca replays; these kernels have few loops
COMPILER = "gcc"
# The GNU dialect is GCC's default, and lets it fuse multiplies and adds.
LOOP_FLAGS = ("-std=gnu17", "-O3", "-ffast-math")

_CALLER = """\
#include <stdint.h>
#include "bench.h"

{declarations}

int bench_prepare(void) {{ return 0; }}

int bench_run(void (*next)(void)) {{
  next();
  {call};
  return 0;
}}
"""


def ours(invocation: Invocation) -> Workload:
    return invocation.any_shape(CPU)


def loop(case: Case) -> Workload:
    """The loop is compiled alone, so it knows no size, and its result is checked in strict arithmetic."""
    command = [*toolchain_for(CPU, COMPILER, CPU.name).command, *LOOP_FLAGS, "-S", "-xc", "-", "-o", "-"]
    assembly = subprocess.check_output(command, input=loops_source([case]), text=True)
    sources: dict[str, str | bytes] = {"loop.S": assembly}
    job, (layer,) = case.invocation.job, case.invocation.layers
    arrays, declarations, arguments = array_names(job), [f"{case.loop_signature};"], []
    for operand in case.kernel.operands:
        block = layer.places[operand].block
        array = arrays.get(block, f"constant_{operand}")
        if block.data is not None:
            sources[f"{array}.bin"] = block.data.tobytes()
            declarations.append(f"EMBED({array});")
        declarations.append(f"extern unsigned char {array}[];")
        arguments.append(f"(void *){array}")
    arguments += map(repr, case.scalars.values())
    call = f"{case.name}_loop({', '.join(arguments)})"
    sources["caller.c"] = _CALLER.format(declarations="\n".join(declarations), call=call)
    return Workload(f"{case.name}, as a C loop", CPU, replace(job, outputs=loop_outputs(case)), sources)


def loop_outputs(case: Case) -> list[ExpectedOutput]:
    """What the loop must give. A difference passes if it is less than the tolerance."""
    outputs = case.invocation.job.outputs
    if case.steps_off:
        return [output._replace(tolerance=case.steps_off + 0.5) for output in outputs]
    return list(outputs)


def figure(workload: Workload) -> Figure:
    """Code that has passed on the same data is not measured again."""

    def run() -> Figure:
        report = measuring.modelled(workload, COMPILER, SAMPLE)
        return Figure(report["instructions"], report["modelled_cycles"])

    tools = toolchain_for(CPU, COMPILER, CPU.name)
    return remembered(run, SAMPLE, tools.key(sorted(workload.sources.items()), _data(workload.job)))


def _data(job: Job) -> list[object]:
    expected = [(output.expected.tobytes(), output.tolerance) for output in job.outputs]
    return [*(array.tobytes() for array in job.inputs), *expected]


def hot_assembly(workload: Workload) -> str:
    lines = [f"// {workload.title}"]
    for layer in measuring.modelled(workload, COMPILER, SAMPLE)["layers"]:
        for block in layer["hot_blocks"]:
            lines.append(
                f"{block['address']:x}:  // {len(block['lines'])} instructions, {block['runs']:,} times"
            )
            lines += [f"    {line}" for line in block["lines"]]
    return "\n".join(lines)
