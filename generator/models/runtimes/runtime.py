"""What the runtimes have in common."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from acl_gen.dsl import ArgumentError
from acl_gen.dsl.dtypes import Array

from ...project.subjects import suggestion
from ...runtime.errors import MissingToolError
from ..errors import ModelError, printable
from ..importers import Importer
from ..importers.wiring import Key

_MAX_LINES = 5
_PACKAGES = {"onnxruntime": "onnxruntime", "litert": "ai-edge-litert"}


class Observed(NamedTuple):
    """The tensors of one run. For the `approximate` ones, the runtime quantized floats on the fly."""

    tensors: Mapping[Key, Array]
    approximate: Set[Key] = frozenset()


class Runtime(NamedTuple):
    """`run` takes the file, what was read of it and the inputs. With `rounds_alike`, quantized operators
    give the same bits as ours."""

    description: str
    run: Callable[[Path, Importer, Sequence[Array]], Observed]
    rounds_alike: bool


def refusal(runtime: str, error: Exception) -> ModelError:
    lines = [printable(line) for line in str(error).strip().splitlines()[:_MAX_LINES]]
    advice = "if one node is the cause, compare up to it with --output-tensor"
    return ModelError("\n  ".join([f"{runtime} cannot run it; {advice}", *lines]))


def find_runtime(name: str, path: Path) -> Runtime:
    """The runtime of that name, if it is installed and is the one for the file."""
    name = name.strip().lower()
    if name not in _PACKAGES:
        raise ArgumentError(f"unknown runtime {name!r}; {suggestion(name, _PACKAGES)}")
    with path.open("rb") as file:
        identifier = file.read(8)[4:]
    if identifier == b"CIR0":
        raise ArgumentError(f"{path} is a Circle model, which neither runtime reads; use --compare")
    own = "litert" if identifier == b"TFL3" else "onnxruntime"
    if name != own:
        raise ArgumentError(f"{name} does not read {path}; use --against {own}")
    try:
        runtime: Runtime = importlib.import_module(f".{name}", __package__).RUNTIME
    except ImportError as error:
        raise MissingToolError(
            f"--against {name} cannot import {error.name}; run `pip install {_PACKAGES[name]}`"
        ) from None
    return runtime
