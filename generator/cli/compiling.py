"""acl-gen compile"""

from dataclasses import replace
from typing import Annotated

import typer

from . import model_options, options


def compile_model(
    path: model_options.ModelFile,
    output: options.OutputFolder,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="The prefix of files and symbols.  [default: the file's name]"
        ),
    ] = None,
    target: Annotated[str, typer.Option("--target", metavar="neon|opencl", help="What to write.")] = "neon",
    cpu: options.CpuNames = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device", metavar="NAME", help="mali, adreno, videocore, or an OpenCL device of this machine."
        ),
    ] = None,
    fast_math: model_options.FastMath = False,
    input_shapes: model_options.InputShapes = None,
    dims: model_options.Dims = None,
    constants: model_options.Constants = None,
    states: model_options.States = None,
    custom: model_options.CustomFiles = None,
    output_tensors: model_options.OutputTensors = None,
    external_weights: Annotated[
        bool,
        typer.Option("--external-weights", help="Take the weights through a pointer, from NAME.weights."),
    ] = False,
    pool: Annotated[bool, typer.Option("--pool", help="Write a pool of POSIX threads too.")] = False,
    weights_for_each_cpu: Annotated[
        bool,
        typer.Option(
            "--weights-for-each-cpu", help="With several CPUs: store the weights as each packs them."
        ),
    ] = False,
    tuning: options.TuningFile = None,
    check: options.CheckOnly = False,
    depfile: options.Depfile = None,
) -> None:
    """Write a whole model as C that needs no runtime."""
    from ..models.output import Settings, library_of
    from ..opencl.device import PROFILES
    from ..project.tuning import Tuning
    from .output import deliver

    settings = Settings.checked(path, name, target, cpu, fast_math)
    settings = replace(
        settings, external_weights=external_weights, pool=pool, weights_for_each_cpu=weights_for_each_cpu
    )
    if weights_for_each_cpu and "," not in (cpu or ""):
        raise typer.BadParameter("it goes with several names in --cpu", param_hint="--weights-for-each-cpu")
    if pool and settings.target != "neon":
        raise typer.BadParameter("it is for --target neon", param_hint="--pool")
    if device and settings.target != "opencl":
        raise typer.BadParameter("it is for --target opencl", param_hint="--device")
    if profile := PROFILES.get((device or "").strip().lower()):
        settings = replace(settings, device=profile)
    elif device and not (tuning and Tuning.read(tuning).devices(device)):
        from ..runtime.opencl_device import find_device

        connection = find_device(device)
        settings, device = replace(settings, device=connection.properties), connection.identity
    model = model_options.load(path, input_shapes, custom, fast_math, output_tensors, dims, constants, states)
    with options.tuner(tuning, [settings.target], settings.cpu, device) as tuner:
        settings = replace(settings, device=tuner.device or settings.device)
        library = library_of(model.program.with_traces(tuner.trace), settings)
    library = replace(library, is_named_after_source=name is None)
    read = [*model.files, *(custom or ()), *model_options.constant_files(constants), *filter(None, [tuning])]
    deliver(library, output, f"compile {settings.name}", check, depfile, read)
