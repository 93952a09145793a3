"""A model that has been read, planned, and can be run or written as C."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acl_gen.dsl import ArgumentError, Kernel, Operator, TensorInfo
from acl_gen.dsl.dtypes import Array
from acl_gen.dsl.sizes import assuming

from ..program.arena import plan_arena
from ..program.fusion import fuse
from ..program.layers import Port, Program
from ..program.sizing import SizeValues, deduced, info_at
from ..program.state import with_state
from ..runtime.backend import Backend
from . import importers
from .dims import DimSetting
from .errors import ModelError, about, need, printable
from .graph import Graph, Signature
from .launches import launches
from .passes import simplify
from .running import ProgramRunner, runner_for
from .states import ModelState, advance, kept_sizes, state_pairs, variables_as_states

_MAX_LISTED = 50


class Model:
    """Make one with `load_model`, and run it with `backend.run(model, *inputs)`."""

    def __init__(self, files: Sequence[Path], program: Program) -> None:
        self.path, self.files, self.program = files[0], tuple(files), program
        self._runners: dict[Backend, ProgramRunner] = {}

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

    def new_state(self) -> ModelState:
        """What the first run starts from. Each run that gets it as `state=` updates it."""
        return ModelState(self.program)

    def run_on(self, backend: Backend, /, *inputs: Any, **named: Any) -> list[Array]:
        state = named.pop("state") if isinstance(named.get("state"), ModelState) else self.new_state()
        given = self._in_order(inputs, named) if named else inputs
        values = self._sizes_of(given, state)
        arrays = self._checked(given, values)
        if backend not in self._runners:
            self._runners[backend] = runner_for(self.program, backend)
        outputs = self._runners[backend](arrays, values, state.memory)
        advance(state, values)
        return outputs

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
        return self._checked(inputs, self._sizes_of(inputs, self.new_state()))

    def _checked(self, inputs: Sequence[Any], values: SizeValues) -> list[Array]:
        ports = [port._replace(info=info_at(port.info, values)) for port in self.program.inputs]
        return [*map(_checked, inputs, ports)]

    def _sizes_of(self, inputs: Sequence[Any], state: ModelState) -> SizeValues:
        ports = self.program.inputs
        if len(inputs) != len(ports):
            names = ", ".join(printable(port.name) for port in ports)
            raise ArgumentError(
                f"{self.path.name} takes {len(ports)} input(s) ({names}), but got {len(inputs)}"
            )
        return deduced(self.program, [*map(np.shape, inputs)], kept_sizes(state, self.program))


def _checked(value: Any, port: Port) -> Array:
    """Floats may come in any precision. Integers are taken as stored, so they must be of the type."""
    array, wanted = np.asarray(value), port.info.dtype.numpy
    array = array.view(np.uint16) if array.dtype.name == "bfloat16" else array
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
    dims: Mapping[str, DimSetting] | None = None,
    custom: Sequence[Kernel | Operator] = (),
    fast_math: bool = False,
    output_tensors: Sequence[str] = (),
    constants: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | Sequence[str] | None = None,
) -> Model:
    """Read a .tflite, .circle or .onnx file.

    `dims` gives dynamic axes, by their names, a size or a (lowest, highest) range.
    `input_shapes` fixes whole inputs, by name or position.
    `constants` turns inputs into constants.
    `state` maps outputs to the inputs that they are in the next run. A * on both sides pairs many.
    `custom` kernels and operators stand for the custom operators of the same name.
    `fast_math` allows one step of error in each quantized operator.
    `output_tensors` names the tensors to take as the outputs; only the nodes that lead to them are read.
    """
    file = Path(path)
    names = [output_tensors] if isinstance(output_tensors, str) else [*map(str, output_tensors)]
    with about(file):
        importer = importers.read(file, input_shapes or {}, custom, fast_math, names, dims, constants)
        if importer.unsupported:
            raise ModelError(importer.refusal(_MAX_LISTED))
        importer.graph.states = state_pairs(importer.graph, state or {})
        return Model([file, *importer.data_files], planned(importer.graph))


def planned(graph: Graph) -> Program:
    need(graph.outputs, "the model has no output")
    only_variables = bool(graph.variables) and not graph.states
    graph = variables_as_states(graph)
    with assuming(graph.relations):
        program = with_state(fuse(launches(simplify(graph), split_concatenations=True)), graph.states)
        return plan_arena(replace(program, state_is_optional=only_variables))
