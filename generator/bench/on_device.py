"""A job as a program that checks it on an OpenCL device, and times it there."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..c.contract_support import template_text
from ..c.render import render
from ..models.output import Settings, opencl
from ..models.output.sizes import SizeText
from ..neon.cpus import Cpu
from ..opencl.device import Device
from ..program.layers import Layer, Program
from ..program.sizing import layer_at, program_at
from ..program.turns import unrolled
from .jobs import Job
from .workload import Workload, array_names


class _PlacedArray(NamedTuple):
    name: str
    offset: int  # in the device's buffer
    bytes: int


def on_device(title: str, cpu: Cpu, job: Job, device: Device) -> Workload:
    """The code that `acl-gen compile --target opencl` writes.

    `cpu` is that of the machine with the device.
    """
    settings = Settings(target="opencl", device=device)
    linked = opencl.lowered(job.ranged or job.program, settings)
    program, names = linked.program, array_names(job)
    offsets = opencl.Memory(program).offsets
    inputs, outputs = (
        [
            _PlacedArray(names[port.block], at, port.info.nbytes)
            for port, at in zip(ports, offsets[kind], strict=True)
        ]
        for kind, ports in (("inputs", job.program.inputs), ("outputs", job.program.outputs))
    )
    caller = render(
        "bench/opencl.c.j2",
        name=settings.name,
        inputs=inputs,
        outputs=outputs,
        sizes=[job.sizes[dim.symbol] for dim in program.sizes],
        takes_state=program.takes_state,
        counts=zip(SizeText(program).kept, (job.sizes[dim.symbol] for dim in program.counters), strict=True),
    )
    sources = {
        **opencl.library(linked, settings).files,
        "CL/cl.h": template_text("bench/opencl_driver.h"),
        "bench_driver.c": template_text("bench/opencl_driver.c"),
        "bench_model.c": caller,
    }
    launched = replace(job.program, layers=_timed_layers(program_at(program, job.sizes), job))
    return Workload(
        f"{title}, as OpenCL for {device.profile or 'any device'}",
        cpu,
        replace(job, program=launched),
        sources,
        is_on_device=True,
    )


def _timed_layers(program: Program, job: Job) -> tuple[Layer, ...]:
    """One for each launch. Of a layer in a loop, the device times the last turn."""
    outcomes, unreached = iter(job.outcomes), {dim.symbol: dim.low for dim in program.inner_dims}
    last_turns = dict(unrolled(program.layers, lambda _: next(outcomes)))
    return tuple(last_turns.get(at) or layer_at(layer, unreached) for at, layer in enumerate(program.layers))
