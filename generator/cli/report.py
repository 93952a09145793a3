"""acl-gen report"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from . import bench_options, model_options, options
from .status import ExitStatus


def report(
    subject: bench_options.Subject,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The HTML file to write.")],
    backends: Annotated[
        list[str] | None,
        typer.Option(
            "--backend", metavar="NAME", help="Check on this one. Repeatable.  [default: all that can run]"
        ),
    ] = None,
    no_run: Annotated[
        bool, typer.Option("--no-run", help="Build and run nothing: leave out the checks and the cycles.")
    ] = False,
    cpu: options.CpuName = None,
    dtype: bench_options.Type = None,
    settings: options.Settings = None,
    inputs: bench_options.Inputs = None,
    fast_math: model_options.FastMath = False,
    input_shapes: model_options.InputShapes = None,
    dims: model_options.Dims = None,
    custom: model_options.CustomFiles = None,
) -> None:
    """Write one HTML page about a kernel or a model.

    It has the declaration beside the NEON and OpenCL code, how a row is covered, the checks and the costs.
    """
    from ..bench.jobs import model_job
    from ..bench.workload import specialized
    from ..models.output import Settings
    from ..neon.cpus import find_cpu
    from ..project.files import Kind, check_replaceable, write_file
    from ..report import pages
    from ..report.findings import Findings, check_forms, check_layers, findings_of

    if output.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"expected a name that ends in .html, got {output}", param_hint="-o")
    check_replaceable(output, Kind.REPORT)
    if no_run:
        bench_options.refuse({"--backend": backends}, "--no-run runs nothing")
    core, findings = find_cpu(cpu), Findings()
    if bench_options.is_model(subject, inputs, dtype, settings, input_shapes, dims, custom):
        program = model_options.load(
            Path(subject), input_shapes, custom, fast_math, dims=dims, ranges=False
        ).program
        if not no_run:
            checks = check_layers(program, backends or [], core)
            findings = findings_of(checks, lambda: specialized(subject, core, model_job(program)))
        page = pages.model_page(
            program, Settings.checked(Path(subject), None, "neon", cpu, fast_math), findings
        )
    else:
        call = bench_options.invocation(subject, inputs, dtype, settings, fast_math)
        choices = options.selection([subject], [dtype] if dtype else None, settings).choices
        if not no_run:
            findings = findings_of(check_forms(choices, backends or [], core), lambda: call.any_shape(core))
        page = pages.kernel_page(choices, call, core, findings)
    write_file(output, page, Kind.REPORT)
    print(f"wrote {output}")
    if findings.failed:
        print("a check failed; the page says which", file=sys.stderr)
        raise typer.Exit(ExitStatus.MISMATCH)
