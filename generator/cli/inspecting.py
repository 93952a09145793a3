"""acl-gen inspect"""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from . import model_options
from .status import ExitStatus


def inspect_model(
    path: model_options.ModelFile,
    input_shapes: model_options.InputShapes = None,
    dims: model_options.Dims = None,
    constants: model_options.Constants = None,
    states: model_options.States = None,
    custom: model_options.CustomFiles = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show a model's layers and costs, and every node that cannot be compiled."""
    from ..models import importers, inspection
    from ..models.errors import ModelError, about
    from ..models.states import state_pairs

    shapes, subjects = model_options.shapes(input_shapes), model_options.custom_subjects(custom)
    with about(path):
        importer = importers.read(
            path,
            shapes,
            subjects,
            fast_math=False,
            dims=model_options.sizes(dims),
            constants=model_options.constant_values(constants),
        )
        if not importer.unsupported:
            importer.graph.states = state_pairs(importer.graph, states or ())
        report = inspection.inspect(importer)
        if as_json:
            print(json.dumps(report, indent=2))
        elif "layers" in report:
            _show(report)
        if importer.unsupported and as_json:
            raise typer.Exit(ExitStatus.BAD_INPUT)
        if importer.unsupported:
            raise ModelError(importer.refusal())


def _show(report: dict[str, Any]) -> None:
    from ..models.errors import printable

    for kind in ("input", "output"):
        for at, port in enumerate(report[f"{kind}s"]):
            scale = f", scale {port['scale']:.9g}, zero point {port['zero_point']}" if "scale" in port else ""
            name = " or ".join(dict.fromkeys([*port.get("signature_names", ()), port["name"]]))
            print(f"{kind} {at}: {printable(name)}, {_tensor(port)}{scale}")
    rows = [["", "Operators", "Result", "Multiply-adds", "Weight bytes", "Name"]]
    for at, layer in enumerate(report["layers"]):
        counts = [f"{layer[key]:,}" if layer[key] else "" for key in ("multiply_adds", "weight_bytes")]
        operators = printable(" + ".join(layer["operators"]))
        rows.append([str(at), operators, _tensor(layer), *counts, printable(layer["name"][-48:])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        cells = [f"{cell:{side}{width}}" for cell, side, width in zip(row, "><<>><", widths, strict=True)]
        print("  ".join(cells).rstrip())
    print(
        f"\n{len(report['layers'])} layers, {report['multiply_adds']:,} multiply-adds, "
        f"{report['weight_bytes']:,} bytes of weights, an arena of {report['arena_bytes']:,} bytes"
        + (f", a state of {report['state_bytes']:,} bytes" if "state_bytes" in report else "")
        + "".join(f", at {printable(name)} = {high}" for name, (_, high) in report.get("sizes", {}).items())
    )


def _tensor(entry: dict[str, Any]) -> str:
    return f"{entry['type']}{list(entry['shape'])}"
