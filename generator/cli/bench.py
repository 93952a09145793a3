"""acl-gen bench"""

from __future__ import annotations

import json
import sys
from typing import Annotated

import typer

from . import model_options, options
from .status import Status


def bench(
    path: model_options.ModelFile,
    cpu: options.CpuName = None,
    fast_math: model_options.FastMath = False,
    compiler: Annotated[str | None, typer.Option("--cc", metavar="gcc|clang")] = None,
    assembly: Annotated[list[int] | None, typer.Option("--assembly", metavar="LAYER")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    input_shapes: model_options.InputShapes = None,
    custom: model_options.CustomFiles = None,
) -> None:
    """Show what each layer costs: timed on AArch64, modelled elsewhere."""
    from ..bench import measuring
    from ..bench.recording import WrongResultError
    from ..bench.workload import model_workload
    from ..models.output import Settings
    from . import bench_display

    settings = Settings.checked(path, "model", "neon", cpu, fast_math)
    model = model_options.load(path, input_shapes, custom, fast_math)
    measuring.require_tools()
    try:
        report = measuring.measure(model_workload(model.program, settings), compiler)
    except WrongResultError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(Status.MISMATCH) from None
    if as_json:
        print(json.dumps(report, indent=2))
        return
    bench_display.show(report)
    for position in assembly or ():
        bench_display.show_assembly(position, report["layers"][position])
