"""The arguments that several commands take."""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..neon.cpus import Cpu
    from ..project.specs import Selection
    from ..project.tuning import Tuner

SPEC_HELP = "A catalogue name, a .py file (FILE.py:NAME for one of its kernels) or a .toml manifest."

Types = Annotated[
    list[str] | None, typer.Option("--type", metavar="TYPE", help="Only this element type. Repeatable.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="An operator's option, or a kernel's parameter, extent or operand. Repeatable.",
    ),
]
CpuName = Annotated[
    str | None,
    typer.Option(
        "--cpu",
        metavar="NAME",
        help="An Arm core or architecture, as for GCC, or native.  [default: armv8-a]",
    ),
]
CpuNames = Annotated[
    str | None,
    typer.Option(
        "--cpu",
        metavar="NAME[,NAME...]",
        help="An Arm core or architecture, as for GCC, or native. Several give one library that chooses its "
        "code as it runs.  [default: armv8-a]",
    ),
]
DeviceName = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="NAME",
        help="For OpenCL: the profile mali, adreno or videocore, or gpu, cpu or a part of a device's name.",
    ),
]
OutputFolder = Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")]
CheckOnly = Annotated[
    bool, typer.Option("--check", help="Write nothing; print the difference and fail if DIR is stale.")
]
Depfile = Annotated[
    Path | None, typer.Option("--depfile", metavar="FILE", help="List the inputs here, in Make's syntax.")
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Say what the generator chose and why, and point at what is slow.")
]
TuningFile = Annotated[
    Path | None, typer.Option("--tuning", metavar="FILE", help="Use the steps that `acl-gen tune` found.")
]


@contextlib.contextmanager
def tuner(path: Path | None, targets: Sequence[str], cpu: Cpu, device: str | None = None) -> Iterator[Tuner]:
    """Says afterwards how much of the file was of use, since entries for other kernels are passed over."""
    from ..project.tuning import Tuner

    if path and cpu.better and "neon" in targets:
        raise typer.BadParameter(
            "its entries are for one CPU, and --cpu names several", param_hint="--tuning"
        )
    yield (made := Tuner.of(path, targets, cpu, device))
    if path:
        machines = " and ".join(made.machines.values()) or "OpenCL"
        said = f"{path} tunes {made.found} of {made.asked} kernels for {machines}"
        print(said if made.found else f"warning: {said}", file=sys.stderr)


def selection(specs: list[str] | None, types: list[str] | None, settings: list[str] | None) -> Selection:
    from acl_gen.dsl.dtypes import as_dtype

    from ..project.specs import select

    return select(specs or [], [*map(as_dtype, types or [])], dict(map(setting, settings or [])))


def setting(text: str) -> tuple[str, Any]:
    """A value is a Python literal, true, false, inf, nan, or else a word."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise typer.BadParameter(f"expected NAME=VALUE, got {text!r}", param_hint="--set")
    if value.lower() in ("inf", "-inf", "nan"):
        return name, float(value)
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value.lower(), value))
    except (ValueError, SyntaxError, TypeError):
        return name, value
