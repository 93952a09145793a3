"""A model that has been read, planned, and can be run or written as C."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, Kernel, Operator, TensorInfo
from acl_gen.dsl.dtypes import Array

from ..program.arena import plan_arena
from ..program.fusion import fuse
from ..program.layers import Port, Program
from ..runtime.backend import Backend
from . import importers
from .dims import checked_dims
from .errors import ModelError, about, need, printable
from .graph import Graph, Signature
from .launches import launches
from .passes import simplify
from .running import Runner, runner_for

_MAX_LISTED = 50


class Model:
    """Make one with `load_model`, and run it with `backend.run(model, *inputs)`."""

    def __init__(self, files: Sequence[Path], program: Program) -> None:
        self.path, self.files, self.program = files[0], tuple(files), program
        self._runners: dict[Backend, Runner] = {}

    def __repr__(self) -> str:
        return f"<model {self.path.name}: {len(self.program.layers)} layers>"

    @property
    def inputs(self) -> list[tuple[str, TensorInfo]]:
        """The name and the description of each input, in the model's order."""
        return [(port.name, port.info) for port in self.program.inputs]

    @property
    def outputs(self) -> list[tuple[str, TensorInfo]]:
        return [(port.name, port.info) for port in self.program.outputs]

    @property
    def signature(self) -> Signature:
        """The names that a TFLite signature gives to inputs and outputs, with their positions."""
        return self.program.signature

    def run_on(self, backend: Backend, /, *inputs: Any, **named: Any) -> list[Array]:
        arrays = self.checked(self._in_order(inputs, named) if named else inputs)
        if backend not in self._runners:
            self._runners[backend] = runner_for(self.program, backend)
        return self._runners[backend](arrays)

    def _in_order(self, first: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        ports = self.program.inputs
        positions = {**self.signature.inputs, **{port.name: at for at, port in enumerate(ports)}}
        given = dict(enumerate(first))
        for name, value in named.items():
            if name not in positions:
                names = ", ".join(map(printable, positions))
                raise ArgumentError(
                    f"a model takes no {name}=; pass its inputs in order, or by name: {names}"
                )
            if positions[name] in given:
                raise ArgumentError(f"the input {printable(name)} is given twice")
            given[positions[name]] = value
        for at, port in enumerate(ports):
            if at not in given:
                raise ArgumentError(f"the input {printable(port.name)} is missing")
        return [given[at] for at in sorted(given)]

    def checked(self, inputs: Sequence[Any]) -> list[Array]:
        ports = self.program.inputs
        if len(inputs) != len(ports):
            names = ", ".join(printable(port.name) for port in ports)
            raise ArgumentError(
                f"{self.path.name} takes {len(ports)} input(s) ({names}), but got {len(inputs)}"
            )
        return [*map(_checked, inputs, ports)]


def _checked(value: Any, port: Port) -> Array:
    """Floats may come in any precision. Integers are taken as stored, so they must be of the type."""
    array, wanted = np.asarray(value), port.info.dtype.numpy
    is_float = array.dtype.kind == wanted.kind == "f"
    is_flags = array.dtype == np.bool_ and wanted == np.uint8
    if not (array.dtype.name == wanted.name or is_float or is_flags) or array.shape != port.info.shape:
        hint = ""
        if quantization := port.info.quantization:
            hint = f" (scale {quantization.scales[0]:g}, zero point {quantization.zero_point})"
        raise ArgumentError(
            f"the input {printable(port.name)} must be {wanted} {port.info.shape}{hint}, "
            f"but is {array.dtype} {array.shape}"
        )
    return np.require(array, wanted, ["C", "A"])


def load_model(
    path: str | os.PathLike[str],
    *,
    input_shapes: Mapping[str, Sequence[int | str]] | None = None,
    dims: Mapping[str, int] | None = None,
    custom: Sequence[Kernel | Operator] = (),
    fast_math: bool = False,
    output_tensors: Sequence[str] = (),
) -> Model:
    """Read a .tflite, .circle or .onnx file.

    `dims` fixes dynamic axes by their names, and `input_shapes` whole inputs, by name or position.
    `custom` kernels and operators stand for the custom operators of the same name.
    `fast_math` allows one step of error in each quantized operator.
    `output_tensors` names the tensors to take as the outputs; only the nodes that lead to them are read.
    """
    file = Path(path)
    names = [output_tensors] if isinstance(output_tensors, str) else [*map(str, output_tensors)]
    with about(file):
        importer = importers.read(file, input_shapes or {}, custom, fast_math, names, checked_dims(dims))
        if importer.unsupported:
            raise ModelError(importer.refusal(_MAX_LISTED))
        return Model([file, *importer.data_files], planned(importer.graph))


def planned(graph: Graph) -> Program:
    need(graph.outputs, "the model has no output")
    return plan_arena(fuse(launches(simplify(graph), split_concatenations=True)))
