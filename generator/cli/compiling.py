"""acl-gen compile"""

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
    cpu: options.CpuName = None,
    fast_math: model_options.FastMath = False,
    input_shapes: model_options.InputShapes = None,
    custom: model_options.CustomFiles = None,
    check: options.CheckOnly = False,
    depfile: options.Depfile = None,
) -> None:
    """Write a whole model as C that needs no runtime."""
    from ..models.output import Settings, library_of
    from .output import deliver

    settings = Settings.checked(path, name, target, cpu, fast_math)
    model = model_options.load(path, input_shapes, custom, fast_math)
    library = library_of(model.program, settings)
    deliver(library, output, f"compile {settings.name}", check, depfile, [*model.files, *(custom or ())])
