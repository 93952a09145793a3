"""The arguments of the commands that read a model."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..models import Model
    from ..project.subjects import Subject

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .tflite, .circle or .onnx file.")]
InputShapes = Annotated[
    list[str] | None,
    typer.Option(
        "--input-shape",
        metavar="[INPUT=]SHAPE",
        help="Fix an input's shape, as in image=1x3x224x224. Repeatable.",
    ),
]
Dims = Annotated[
    list[str] | None,
    typer.Option("--dim", metavar="NAME=N", help="Fix the axis of that name in every input. Repeatable."),
]
CustomFiles = Annotated[
    list[Path] | None,
    typer.Option("--custom", metavar="FILE.py", help="Kernels for the model's custom operators. Repeatable."),
]
FastMath = Annotated[
    bool, typer.Option("--fast-math", help="Allow one step of error in each quantized operator.")
]
OutputTensors = Annotated[
    list[str] | None,
    typer.Option(
        "--output-tensor",
        metavar="NAME",
        help="End the model at this tensor, and leave out the nodes that it does not need. Repeatable.",
    ),
]


def shapes(settings: list[str] | None) -> dict[str, tuple[int | str, ...]]:
    found: dict[str, tuple[int | str, ...]] = {}
    for setting in settings or ():
        name, _, text = setting.rpartition("=")
        axes = [axis.strip() for axis in text.strip("()[], ").split(",")]
        if any(axis.isidentifier() for axis in axes) and all(
            re.fullmatch(r"\d{1,18}|[^\W\d]\w*", a) for a in axes
        ):
            found[name] = tuple(int(axis) if axis.isdecimal() else axis for axis in axes)
        else:
            found[name] = shape(text, "--input-shape")
    return found


def sizes(settings: list[str] | None) -> dict[str, int]:
    found = {}
    for setting in settings or ():
        parts = re.fullmatch(r"(.+?) *= *(\d{1,18})", setting.strip())
        if not parts:
            raise typer.BadParameter(
                f"expected NAME=N, as in batch_size=1, got {setting!r}", param_hint="--dim"
            )
        if parts[1] in found:
            raise typer.BadParameter(f"{parts[1]!r} is given twice", param_hint="--dim")
        found[parts[1]] = int(parts[2])
    return found


def shape(text: str, flag: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[(\[ ]*(\d{1,18}([xX, ]+\d{1,18})*)?[, )\]]*", text):
        raise typer.BadParameter(f"expected a shape such as 1x3x224x224, got {text!r}", param_hint=flag)
    return tuple(map(int, re.findall(r"\d+", text)))


def custom_subjects(files: list[Path] | None) -> list[Subject]:
    from ..project.subjects import subjects_in

    return [subject for file in files or () for subject in subjects_in(file).values()]


def load(
    path: Path,
    input_shapes: list[str] | None,
    custom: list[Path] | None,
    fast_math: bool,
    output_tensors: list[str] | None = None,
    dims: list[str] | None = None,
) -> Model:
    from ..models import load_model

    return load_model(
        path,
        input_shapes=shapes(input_shapes),
        dims=sizes(dims),
        custom=custom_subjects(custom),
        fast_math=fast_math,
        output_tensors=output_tensors or (),
    )
