"""acl-gen bench"""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from . import bench_options, model_options, options


def bench(
    subject: bench_options.Subject,
    inputs: bench_options.Inputs = None,
    dtype: bench_options.Type = None,
    settings: options.Settings = None,
    specialize: Annotated[
        bool, typer.Option("--specialize", help="Build a kernel for just these shapes, as in a model.")
    ] = False,
    target: Annotated[str, typer.Option("--target", metavar="neon|opencl", help="What to measure.")] = "neon",
    cpu: options.CpuName = None,
    device: options.DeviceName = None,
    fast_math: model_options.FastMath = False,
    compiler: bench_options.Compiler = None,
    tuning: options.TuningFile = None,
    assembly: Annotated[
        list[int] | None,
        typer.Option("--assembly", metavar="LAYER", help="Print this layer's hot code. Repeatable."),
    ] = None,
    executable: Annotated[
        Path | None,
        typer.Option(
            "--executable",
            metavar="FILE",
            help="Measure nothing; write a program for an Arm board or a phone.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    input_shapes: model_options.InputShapes = None,
    dims: model_options.Dims = None,
    at: model_options.At = None,
    constants: model_options.Constants = None,
    states: model_options.States = None,
    cores: Annotated[
        int | None,
        typer.Option("--cores", metavar="N", min=2, max=64, help="Also model the speed-up on so many cores."),
    ] = None,
    custom: model_options.CustomFiles = None,
    explain: options.Explain = False,
) -> None:
    """Show what a kernel or each layer of a model costs.

    NEON is timed on AArch64. Elsewhere its cycles are modelled, with qemu and llvm-mca. OpenCL is timed.
    """
    from ..bench import jobs, measuring
    from ..bench.workload import specialized, toolchain_for
    from ..neon.cpus import find_cpu
    from ..project.files import Kind, check_replaceable, write_file
    from ..project.manifest import as_target
    from . import bench_device, bench_display, explaining

    core, layers, is_neon = find_cpu(cpu), assembly or [], as_target(target) == "neon"
    analyses = {"--assembly": layers, "--explain": explain, "--cores": cores}
    bench_options.refuse({"--device": device} if is_neon else analyses, f"it is not for --target {target}")
    if executable:
        bench_options.refuse({"--json": as_json} | analyses, "--executable measures nothing")
        check_replaceable(executable, Kind.BENCHMARK)
    elif core.is_32_bit:
        bench_options.refuse({"--assembly": layers, "--cores": cores}, f"{core.name} has no model of cycles")
    elif not measuring.is_modelled():
        bench_options.refuse(
            {"--assembly": layers, "--cores": cores},
            "it needs the recording that is made on hosts that are not Arm",
        )
    gpu = None if is_neon else bench_device.chosen(device, is_here=not executable)
    variants = []  # of the launches, in code for any shape
    with options.tuner(tuning, [as_target(target)], core, device) as tuner:
        call = None
        if bench_options.is_model(subject, inputs, dtype, settings, input_shapes, dims, custom):
            program = model_options.load(
                Path(subject), input_shapes, custom, fast_math, None, dims, constants, states
            ).program
            title = Path(subject).name + (", with fast math" if fast_math else "")
        else:
            for_models = {"--at": at, "--constant": constants, "--state": states, "--cores": cores}
            bench_options.refuse(for_models, "it is for models, not kernels")
            call = bench_options.invocation(subject, inputs, dtype, settings, fast_math)
            title = f"{call}, specialized"
        if is_neon and not executable:
            measuring.require_tools()  # before the slow part
        if call and is_neon and not specialize:
            launched = [launch.call.variant for launch in call.launches]
            tuned = {variant: tuner.variant(variant) for variant in dict.fromkeys(launched)}
            workload = call.any_shape(core, tuned.__getitem__)
            variants = [tuned[variant] for variant in launched]
        else:
            if call:
                job = replace(call.job, program=call.job.program.with_traces(tuner.trace))
            else:
                sizes = model_options.sizes(at, "--at", ranges=False)
                job = jobs.model_job(program.with_traces(tuner.trace), sizes)
            if gpu:
                bench_device.measure(
                    title,
                    core,
                    job,
                    gpu._replace(device=tuner.device or gpu.device),
                    compiler,
                    executable,
                    as_json,
                )
                return
            workload = specialized(title, core, job)
    _check_layers(layers, len(workload.job.program.layers))
    if executable:
        write_file(
            executable, workload.executable(toolchain_for(core, compiler)).read_bytes(), Kind.BENCHMARK
        )
        print(f"{executable}: run it on Arm Linux ({core.name}); it checks its results, then prints times")
        return
    report = measuring.measure(workload, compiler)
    if cores:
        report |= measuring.on_cores(specialized(workload.title, core, workload.job, cores), compiler)
    accounts = []
    if explain:
        accounts = [*explaining.measured_accounts(report, workload.job.program.layers, variants, core)]
    if as_json:
        for layer, account in zip(report["layers"], accounts, strict=False):
            layer["explanation"] = account.as_json()
        print(json.dumps(report, indent=2))
        return
    bench_display.show(report)
    if cores:
        speed_up = report["modelled_cycles"] / max(report["modelled_cycles_on_cores"], 1)
        print(f"On {cores} cores its parts allow {speed_up:.2f}x, if threads wake at no cost.")
    if explain:
        explaining.show_accounts(report, accounts)
    for position in layers:
        bench_display.show_assembly(position, report["layers"][position])


def _check_layers(layers: list[int], count: int) -> None:
    for layer in layers:
        if layer not in range(count):
            raise typer.BadParameter(f"the layers are 0 to {count - 1}, got {layer}", param_hint="--assembly")
