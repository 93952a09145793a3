"""acl-gen run"""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import model_options, options
from .status import ExitStatus

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..models.comparison import Comparison
    from ..models.runtimes import Agreement


def run_model(
    path: model_options.ModelFile,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[INPUT...]",
            help="A .npy file for each input, or one .npz file.  [default: seeded random values]",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="The .npy or .npz file to write.")
    ] = None,
    backend: Annotated[
        str, typer.Option("--backend", metavar="NAME", help="numpy, neon, qemu or opencl.")
    ] = "neon",
    compare: Annotated[
        bool,
        typer.Option("--compare", help="Compare each layer with numpy, and name the first that differs."),
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(
            "--against",
            metavar="onnxruntime|litert",
            help="Compare each tensor with the format's own runtime, and name the first that differs.",
        ),
    ] = None,
    cpu: options.CpuName = None,
    device: options.DeviceName = None,
    fast_math: model_options.FastMath = False,
    input_shapes: model_options.InputShapes = None,
    dims: model_options.Dims = None,
    at: model_options.At = None,
    constants: model_options.Constants = None,
    states: model_options.States = None,
    custom: model_options.CustomFiles = None,
    output_tensors: model_options.OutputTensors = None,
) -> None:
    """Run a model on a backend."""
    import numpy as np

    from ..models import arrays, importers, runtimes
    from ..models.comparison import changed_outputs, compare_layers, run_apart
    from ..models.errors import OpenAxesError, printable
    from ..models.graph import names_at
    from ..program.sizing import chosen_sizes, deduced, program_at
    from ..project.files import Kind, check_replaceable, write_file
    from ..runtime import registry
    from .bench_options import refuse

    if states:
        refuse({"--compare": compare, "--against": against}, "it needs every tensor; leave out --state")
    refuse({"--device": backend.strip().lower() != "opencl" and device}, "it is for --backend opencl")
    refuse({"--at": inputs and at}, "it is for random inputs, since files have their own sizes")
    how = custom, fast_math, output_tensors, dims, constants, states
    try:
        model = model_options.load(path, input_shapes, *how)
    except OpenAxesError:
        are_in_order = inputs and all(file.suffix.lower() == ".npy" for file in inputs)
        if not are_in_order or input_shapes or constants or states:
            raise
        input_shapes = [f"{at}={arrays.read_array(file).shape}" for at, file in enumerate(inputs or ())]
        model = model_options.load(path, input_shapes, *how)
    empty = {dim.symbol: 0 for dim in model.program.counters}
    sizes = chosen_sizes(model.program, model_options.sizes(at, "--at", ranges=False)) | empty
    program = program_at(model.program, sizes)
    runtime = None if against is None else runtimes.find_runtime(against, path)
    if output:
        arrays.check_destination(output, program.outputs)
        check_replaceable(output, Kind.ARRAYS)
    given = model.checked(
        arrays.read_inputs(inputs, program.inputs, program.signature)
        if inputs
        else arrays.random_inputs(program.inputs)
    )
    sizes = deduced(model.program, [array.shape for array in given], empty)
    program = program_at(model.program, sizes)
    runner = registry.backend(backend, cpu=cpu, **({"device": device} if device else {}))
    results = runner.run(model, *given)
    print(f"ran on {runner.description}{'' if inputs else ', with random inputs'}")
    for position, (port, result) in enumerate(zip(program.outputs, results, strict=True)):
        values = np.array2string(result.ravel(), max_line_width=1000, precision=5, threshold=12)
        name = " or ".join(dict.fromkeys([*names_at(program.signature.outputs, position), port.name]))
        print(f"{printable(name)}: {result.dtype}{list(result.shape)} {values}")
    if output:
        write_file(
            output, arrays.file_content(output, program.outputs, results, program.signature), Kind.ARRAYS
        )
    if compare:
        memory = run_apart(program, runner, given)
        with closing(compare_layers(program, memory)) as comparisons:  # or its progress outlives a stop
            _stop_at_first_difference(comparisons)
        if changed := changed_outputs(program, memory, results):
            names = printable(", ".join(changed))
            print(f"each layer agrees with numpy, but {names} changes when the layers share one arena")
            print("that is a fault of acl-gen or of the compiler: try another compiler, and please report it")
            raise typer.Exit(ExitStatus.MISMATCH)
        print(f"all {len(program.layers)} layers agree with numpy")
    if runtime:
        shapes, subjects = model_options.shapes(input_shapes), model_options.custom_subjects(custom)
        fixed = model_options.sizes(dims) | {dim.name: sizes[dim.symbol] for dim in model.program.sizes}
        importer = importers.read(
            path,
            shapes,
            subjects,
            fast_math,
            output_tensors or (),
            fixed,
            model_options.constant_values(constants),
        )
        _show_agreement(runtimes.compare(runtime, path, importer, runner, given), runtime.description)


def _show_agreement(agreement: Agreement, runtime: str) -> None:
    if differences := agreement.alone or agreement.joined:
        first, *others = differences
        print(f"{first} is the first that differs from {runtime}\n  {first.how}")
        if others:
            print(f"  {len(others)} more of {agreement.compared} differ; the next is {others[0]}")
        if agreement.joined:
            print("  each node agrees alone, so it comes from joining them, or from rounding that adds up")
        raise typer.Exit(ExitStatus.MISMATCH)
    print(f"all {agreement.compared} tensors agree with {runtime}")
    if agreement.approximate:
        print(f"  {agreement.approximate} of them only roughly: it quantizes floats beside 8-bit weights")


def _stop_at_first_difference(comparisons: Iterable[Comparison]) -> None:
    from ..models.errors import printable

    for position, layer, error, differs in comparisons:
        if differs:
            unit = "of its largest value" if layer.result.dtype.is_float else "step(s)"
            name = printable(f'{layer.kinds} "{layer.name}"')
            print(f"layer {position} ({name}) is the first that differs from numpy, by {error:.3g} {unit}")
            raise typer.Exit(ExitStatus.MISMATCH)
