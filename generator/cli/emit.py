"""acl-gen emit"""

from pathlib import Path
from typing import Annotated

import typer

from . import options


def emit(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC...", help=options.SPEC_HELP)],
    output: options.OutputFolder,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", metavar="neon|opencl", help="Only this target.  [default: both]"),
    ] = None,
    cpu: options.CpuName = None,
    types: options.Types = None,
    settings: options.Settings = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The library's CMake target.  [default: kernels]"),
    ] = None,
    tuning: options.TuningFile = None,
    device: Annotated[
        str | None,
        typer.Option("--device", metavar="NAME", help="Which of the tuning file's OpenCL devices."),
    ] = None,
    check: options.CheckOnly = False,
    depfile: options.Depfile = None,
    explain: options.Explain = False,
    dump: Annotated[
        Path | None,
        typer.Option("--dump", metavar="DIR", help="Write each kernel here as it is after each step."),
    ] = None,
) -> None:
    """Write kernels as NEON C and OpenCL C."""
    from acl_gen.dsl.kernels import TARGETS

    from ..neon.cpus import find_cpu
    from ..project.manifest import as_target
    from ..project.sources import library_of, tuned_groups
    from .output import deliver

    if device and not tuning:
        raise typer.BadParameter("it chooses among the entries of --tuning", param_hint="--device")
    if dump and check:
        raise typer.BadParameter("--check writes nothing", param_hint="--dump")
    selection = options.selection(specs, types, settings)
    wanted = [*map(as_target, targets or selection.targets or TARGETS)]
    core = find_cpu(cpu or selection.cpu)
    with options.tuner(tuning, wanted, core, device) as tuner:
        library = library_of(selection, targets, cpu, name, tuner.variant)
    if explain or dump:
        from .explaining import look_into

        look_into(tuned_groups(selection, tuner.variant), wanted, core, explain, dump)
    files = [choice.file for choice in selection.choices if choice.file]
    deliver(library, output, "emit", check, depfile, [*selection.manifests, *files, *filter(None, [tuning])])
