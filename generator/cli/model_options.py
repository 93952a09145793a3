"""The arguments of the commands that read a model."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    typer.Option(
        "--dim",
        metavar="NAME=N|LOW:HIGH",
        help="Give the axis of that name a size or a range, in every input. Repeatable.",
    ),
]
At = Annotated[
    list[str] | None,
    typer.Option(
        "--at", metavar="NAME=N", help="The size to take from a range. Repeatable.  [default: the highest]"
    ),
]
Constants = Annotated[
    list[str] | None,
    typer.Option(
        "--constant", metavar="INPUT=VALUE", help="Make an input a number, a list or a .npy file. Repeatable."
    ),
]
States = Annotated[
    list[str] | None,
    typer.Option(
        "--state",
        metavar="OUTPUT=INPUT",
        help="That output is that input of the next run. A * on both sides pairs many. Repeatable.",
    ),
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
        axes = [axis.strip() for axis in re.split("," if "," in text else "x", text.strip("()[], "))]
        if any(axis.isidentifier() for axis in axes) and all(
            re.fullmatch(r"\d{1,18}|[^\W\d]\w*", a) for a in axes
        ):
            found[name] = tuple(int(axis) if axis.isdecimal() else axis for axis in axes)
        else:
            found[name] = shape(text, "--input-shape")
    return found


def sizes(settings: list[str] | None, flag: str = "--dim", ranges: bool = True) -> dict[str, Any]:
    """Each as a number, or with `ranges` perhaps as a pair."""
    found = {}
    for setting in settings or ():
        parts = re.fullmatch(r"(.+?) *= *(\d{1,18})(?: *: *(\d{1,18}))?", setting.strip())
        if not parts or (parts[3] and not ranges):
            wanted = "NAME=N, as in batch_size=1" + (", or NAME=LOW:HIGH" if ranges else "")
            raise typer.BadParameter(f"expected {wanted}, got {setting!r}", param_hint=flag)
        if parts[1] in found:
            raise typer.BadParameter(f"{parts[1]!r} is given twice", param_hint=flag)
        found[parts[1]] = (int(parts[2]), int(parts[3])) if parts[3] else int(parts[2])
    return found


def constant_values(settings: list[str] | None) -> dict[str, Any]:
    from ..models.arrays import read_array

    found = {}
    for setting in settings or ():
        name, _, text = (part.strip() for part in setting.rpartition("="))
        if name in found:
            raise typer.BadParameter(f"{name!r} is given twice", param_hint="--constant")
        try:
            found[name] = read_array(Path(text)) if _is_file(setting) else json.loads(text.lower())
        except ValueError:
            wanted = "INPUT=VALUE with a number, a list or a .npy file, as in sr=16000"
            raise typer.BadParameter(f"expected {wanted}, got {setting!r}", param_hint="--constant") from None
    return found


def constant_files(settings: list[str] | None) -> list[Path]:
    return [Path(setting.rpartition("=")[2].strip()) for setting in settings or () if _is_file(setting)]


def _is_file(setting: str) -> bool:
    return setting.strip().lower().endswith(".npy")


def shape(text: str, flag: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[(\[ ]*(\d{1,18}([xX, ]+\d{1,18})*)?[, )\]]*", text):
        fix = "; for a range, name the axis, as in 1x3x48xw --dim w=32:64" if flag == "--input-shape" else ""
        raise typer.BadParameter(f"expected a shape such as 1x3x224x224, got {text!r}{fix}", param_hint=flag)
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
    constants: list[str] | None = None,
    states: list[str] | None = None,
    ranges: bool = True,
) -> Model:
    from ..models import load_model

    return load_model(
        path,
        input_shapes=shapes(input_shapes),
        dims=sizes(dims, ranges=ranges),
        constants=constant_values(constants),
        state=states,
        custom=custom_subjects(custom),
        fast_math=fast_math,
        output_tensors=output_tensors or (),
    )
