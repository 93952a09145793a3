"""acl-gen emit"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import bench_options, options

if TYPE_CHECKING:
    from ..project.cmake import Library


def emit(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC...", help=options.SPEC_HELP)],
    output: options.OutputFolder,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", metavar="neon|opencl", help="Only this target.  [default: both]"),
    ] = None,
    cpu: options.CpuNames = None,
    types: options.Types = None,
    settings: options.Settings = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The library's CMake target.  [default: kernels]"),
    ] = None,
    tuning: options.TuningFile = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            metavar="NAME",
            help="mali, adreno, videocore, or one of the tuning file's OpenCL devices.",
        ),
    ] = None,
    check: options.CheckOnly = False,
    depfile: options.Depfile = None,
    explain: options.Explain = False,
    dump: Annotated[
        Path | None,
        typer.Option("--dump", metavar="DIR", help="Write each kernel here as it is after each step."),
    ] = None,
    specialize: Annotated[
        bool, typer.Option("--specialize", help="Write one NEON function for just the shapes of --input.")
    ] = False,
    inputs: bench_options.Inputs = None,
) -> None:
    """Write kernels as NEON C and OpenCL C."""
    from acl_gen.dsl.kernels import TARGETS

    from ..neon.cpus import find_cpus
    from ..opencl.device import PORTABLE, PROFILES
    from ..project.manifest import as_target
    from ..project.sources import library_of, tuned_groups
    from .output import deliver

    profile = PROFILES.get((device or "").strip().lower())
    if device and not (profile or tuning):
        known = f"{', '.join(PROFILES)}, or a device among the entries of --tuning"
        raise typer.BadParameter(f"expected {known}; got {device!r}", param_hint="--device")
    if dump and check:
        raise typer.BadParameter("--check writes nothing", param_hint="--dump")
    if specialize:
        others = {
            "--tuning": tuning,
            "--device": device,
            "--explain": explain,
            "--dump": dump,
            "--cpu with several names": "," in (cpu or ""),
            "--target": {*(targets or ())} - {"neon"},
        }
        bench_options.refuse(others, "it does not go with --specialize")
        library = _specialized(specs, inputs, types, settings, cpu, name)
        deliver(library, output, f"emit --specialize {library.name}", check, depfile, [])
        return
    bench_options.refuse({"--input": inputs}, "it goes with --specialize")
    selection = options.selection(specs, types, settings)
    wanted = [*map(as_target, targets or selection.targets or TARGETS)]
    core = find_cpus(cpu or selection.cpu)
    if core.better:
        bench_options.refuse(
            {"--explain": explain, "--dump": dump}, "it is for one CPU, and --cpu names several"
        )
    if profile and "opencl" not in wanted:
        raise typer.BadParameter("it is for --target opencl", param_hint="--device")
    with options.tuner(tuning, wanted, core, device) as tuner:
        profile = profile or PROFILES.get((tuner.device or PORTABLE).profile, PORTABLE)
        library = library_of(selection, targets, cpu, name, tuner.variant, profile)
    if explain or dump:
        from .explaining import look_into

        look_into(tuned_groups(selection, tuner.variant), wanted, core, profile, explain, dump)
    files = [choice.file for choice in selection.choices if choice.file]
    deliver(library, output, "emit", check, depfile, [*selection.manifests, *files, *filter(None, [tuning])])


def _specialized(
    specs: list[str],
    inputs: list[str] | None,
    types: list[str] | None,
    settings: list[str] | None,
    cpu: str | None,
    name: str | None,
) -> "Library":
    from ..models.output.specialized import specialized_library
    from ..neon.cpus import find_cpu
    from ..project.manifest import as_library_name

    if specs[1:] or (types and types[1:]) or not inputs:
        raise typer.BadParameter(
            "it takes one kernel, one type, and an --input for each input", param_hint="--specialize"
        )
    call = bench_options.invocation(
        specs[0], inputs, types[0] if types else None, settings, fast_math=False, open_parameters=True
    )
    fixed = dict(map(options.setting, settings or ()))
    return specialized_library(
        call.subject, call.plan, fixed, find_cpu(cpu), as_library_name(name or f"{call.subject.name}_fixed")
    )
