"""acl-gen check"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .status import ExitStatus


def check(
    specs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SPEC...]", help=f"{options.SPEC_HELP}  [default: the whole catalogue]"),
    ] = None,
    backends: Annotated[
        list[str] | None,
        typer.Option(
            "--backend",
            metavar="NAME",
            help="numpy, neon, qemu, opencl, or oclgrind for OpenCL with race detection. Repeatable; "
            "it is an error if one is missing.  [default: those of the first four that can run]",
        ),
    ] = None,
    cpu: options.CpuName = None,
    device: options.DeviceName = None,
    compiler: Annotated[
        str | None,
        typer.Option(
            "--cc", metavar="COMMAND", help="GCC or Clang, for neon and qemu.  [default: GCC, or $CC]"
        ),
    ] = None,
    cflags: Annotated[
        str, typer.Option(metavar="FLAGS", help="More flags for it, such as -fsanitize=address,undefined.")
    ] = "",
    types: options.Types = None,
    settings: options.Settings = None,
    atol: Annotated[float, typer.Option(min=0, metavar="X", help="Allow X more from the reference.")] = 0,
    rtol: Annotated[float, typer.Option(min=0, metavar="X", help="Allow X times its magnitude more.")] = 0,
    quick: Annotated[
        bool, typer.Option("--quick", help="Fewer sizes, and fewer specialized builds.")
    ] = False,
    case: Annotated[str | None, typer.Option("--case", metavar="CASE", help="Replay one case.")] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Draw other shapes and values.")] = 0,
    jobs: Annotated[
        int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="Processes.  [default: one a core]")
    ] = None,
    timeout: Annotated[float, typer.Option(min=1, metavar="SECONDS", help="For one build or case.")] = 600,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML here.")] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JSON here.")] = None,
) -> None:
    """Build kernels, run them and compare them with numpy."""
    from ..harness import formats
    from ..harness.cases import Case
    from ..harness.results import OCLGRIND, CheckSettings
    from ..harness.runner import backend_names, run_check
    from ..neon.cpus import find_cpu
    from ..project.files import Kind, check_replaceable, write_file
    from .check_display import progress, show
    from .check_warnings import warn_of_schedules

    check_replaceable(junit, Kind.JUNIT)
    check_replaceable(json, Kind.CHECK_JSON)
    selection = options.selection(specs, types, settings)
    chosen = cpu or selection.cpu
    core, only = find_cpu(chosen).name if chosen else None, Case.parse(case) if case else None
    asked = CheckSettings(core, seed, atol, rtol, only, timeout, quick, compiler, cflags, device)
    if device and not {"opencl", OCLGRIND} & {*backend_names(backends or [])}:
        raise typer.BadParameter("it is for --backend opencl and oclgrind", param_hint="--device")
    warn_of_schedules(selection.choices, backend_names(backends or []), find_cpu(chosen))
    with progress(len(selection.choices) * len(backend_names(backends or []))) as advance:
        report = run_check(selection.choices, backends or [], asked, jobs, advance)
    show(report)
    if junit:
        write_file(junit, formats.as_junit(report), Kind.JUNIT)
    if json:
        write_file(json, formats.as_json(report), Kind.CHECK_JSON)
    if report.failures:
        raise typer.Exit(ExitStatus.MISMATCH)
