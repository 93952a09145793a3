"""acl-gen tune"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import bench_options, model_options, options
from .status import ExitStatus

if TYPE_CHECKING:
    from ..bench.kernels import TunableKernel
    from ..bench.search import Outcome
    from ..bench.tuning import TuningRun
    from ..project.tuning import Choices

_INTERRUPTED = 130


def tune(
    subject: bench_options.Subject,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The tuning file to make, or to add to.")
    ],
    inputs: bench_options.Inputs = None,
    dtype: bench_options.Type = None,
    settings: options.Settings = None,
    target: Annotated[str, typer.Option("--target", metavar="neon|opencl", help="What to tune.")] = "neon",
    budget: Annotated[
        int, typer.Option("--budget", metavar="SECONDS", min=1, help="How long to search, in all.")
    ] = 300,
    cpu: options.CpuName = None,
    device: Annotated[
        str | None,
        typer.Option("--device", metavar="NAME", help="gpu, cpu or a part of an OpenCL device's name."),
    ] = None,
    fast_math: model_options.FastMath = False,
    compiler: bench_options.Compiler = None,
    input_shapes: model_options.InputShapes = None,
    dims: model_options.Dims = None,
    custom: model_options.CustomFiles = None,
) -> None:
    """Search for faster steps, for `emit` and `compile` to use.

    Give the file that it writes to their --tuning option.
    """
    from ..bench.kernels import kernels_of_call, kernels_of_model
    from ..project.manifest import as_target

    if as_target(target) == "opencl":
        bench_options.refuse({"--cpu": cpu, "--cc": compiler}, "it is for --target neon")
        run = _opencl_run(output, device)
    else:
        bench_options.refuse({"--device": device}, "it is for --target opencl")
        run = _neon_run(output, cpu, compiler)
    if bench_options.is_model(subject, inputs, dtype, settings, input_shapes, dims, custom):
        kernels = kernels_of_model(
            model_options.load(
                Path(subject), input_shapes, custom, fast_math, dims=dims, ranges=False
            ).program
        )
    else:
        kernels = kernels_of_call(bench_options.invocation(subject, inputs, dtype, settings, fast_math))
    for kernel in (each for each in kernels if each.has_phases):
        print(f"{kernel.about}: not tuned, as it runs in several phases; give it steps= by hand")
    kernels = [kernel for kernel in kernels if not kernel.has_phases]
    print(f"Tuning {len(kernels)} kernel(s) for {run.machine}, for up to {budget} s", flush=True)
    try:
        outcomes = _tune(run, kernels, budget)
    except KeyboardInterrupt:
        print(f"interrupted; {output} holds what was found so far", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    summary = (
        f"{output}: {sum(outcome.gain > 1 for outcome in outcomes)} of {len(kernels)} kernel(s) improved"
    )
    if unfinished := len(kernels) - len(outcomes):
        summary += f"; there was no time for {unfinished}, so raise --budget or give smaller shapes"
    print(summary)
    if rejected := sum(len(outcome.rejected) for outcome in outcomes):
        print(f"{rejected} candidate(s) failed, which is a fault in acl-gen; none was saved", file=sys.stderr)
        raise typer.Exit(ExitStatus.MISMATCH)


def _opencl_run(output: Path, device: str | None) -> TuningRun:
    from ..bench.opencl_tunable import OpenclTunable
    from ..bench.tuning import TuningRun
    from ..project.tuning import DeviceTraits
    from ..runtime.opencl_device import find_device

    found = find_device(device)
    traits = DeviceTraits.of(found.properties)
    return TuningRun(output, "opencl", found.identity, partial(OpenclTunable, device=device), traits)


def _neon_run(output: Path, cpu: str | None, compiler: str | None) -> TuningRun:
    from ..bench.measuring import require_tools
    from ..bench.neon_tunable import NeonTunable
    from ..bench.tuning import TuningRun
    from ..neon.cpus import find_cpu

    core = find_cpu(cpu)
    if core.is_32_bit:
        raise typer.BadParameter(f"{core.name} has no model of cycles to tune by", param_hint="--cpu")
    require_tools()
    return TuningRun(output, "neon", core.name, partial(NeonTunable, cpu=core, compiler=compiler))


def _tune(run: TuningRun, kernels: list[TunableKernel], budget: int) -> list[Outcome]:
    from ..progress import doing

    outcomes: list[Outcome] = []
    with doing("measuring the default", len(kernels)) as activity:

        def tried(kernel: TunableKernel, choices: Choices) -> None:
            activity.text = f"{kernel.about}: {choices}"

        for kernel, outcome in run.tune(kernels, budget, tried):
            outcomes.append(outcome)
            activity.done += 1
            _show(kernel, outcome)
    return outcomes


def _show(kernel: TunableKernel, outcome: Outcome) -> None:
    found = f"{outcome.choices} is {outcome.gain:.2f}x as fast" if outcome.gain > 1 else "the default stays"
    searched = f"{outcome.measured} measured" + ("" if outcome.is_complete else ", then time ran out")
    print(f"{kernel.about}: {found}, at {outcome.cost:,.0f} {outcome.unit} ({searched})", flush=True)
    for reason in outcome.rejected:
        print(f"  rejected {reason}", file=sys.stderr)
