"""Code to measure with its data, and the self-checking executable that is built from it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acl_gen.dsl.dtypes import Array

from ..c.contract_support import template_text
from ..c.render import render
from ..models.arrays import random_inputs
from ..models.errors import printable
from ..models.output import Settings, library_of
from ..models.program.layers import Layer, Program, shape_of
from ..models.running import evaluate
from ..neon.cpus import Cpu
from ..runtime.toolchain import Files, Toolchain
from .cores import Work

# Sums of floats are taken in another order, and maths functions differ in their last bits.
_OF_LARGEST = {"float16": 4e-3, "float32": 2e-4, "float64": 1e-12}
_CTYPES = {"float16": "__fp16", "float32": "float", "float64": "double", "bool": "uint8_t"}


class Expected(NamedTuple):
    """`steps` is how far an integer may be off."""

    array: Array
    steps: int = 0

    @property
    def tolerance(self) -> float:
        """Differences must stay below this."""
        if self.array.dtype.kind != "f":
            return self.steps + 0.5
        largest = np.abs(self.array[np.isfinite(self.array)]).max(initial=0)
        return float(largest) * _OF_LARGEST[self.array.dtype.name]


@dataclass(frozen=True)
class Workload:
    """`sources` define the functions of bench.h. Inputs and outputs become C arrays of the same names."""

    title: str
    cpu: Cpu
    sections: Sequence[Work]
    sources: Files
    inputs: Mapping[str, Array]
    outputs: Mapping[str, Expected]

    def executable(self, toolchain: Toolchain) -> Path:
        labels = [self.title, *(f"{work.operators} {work.dtype}{list(work.shape)}" for work in self.sections)]
        data = {"bench_labels": "\0".join(map(printable, labels)).encode()}
        checks = []
        for name, expected in self.outputs.items():
            array, kind = expected.array, expected.array.dtype.name
            # An element that is never written must not pass.
            data |= {name: (~array.reshape(-1).view(np.uint8)).tobytes(), f"{name}_expected": array.tobytes()}
            ctype = _CTYPES.get(kind, f"{kind}_t")
            checks.append(
                {"name": name, "ctype": ctype, "count": array.size, "tolerance": expected.tolerance}
            )
        data |= {name: array.tobytes() for name, array in self.inputs.items()}
        main = render("bench/main.c.j2", sections=len(self.sections), embedded=data, checks=checks)
        headers = {name: template_text(f"bench/{name}") for name in ("bench.h", "marks.h")}
        embedded = {f"{name}.bin": content for name, content in data.items()}
        return toolchain.executable({**self.sources, **headers, **embedded, "bench_main.c": main})


def toolchain_for(cpu: Cpu, compiler: str | None, tuned_for: str | None = None) -> Toolchain:
    flags = ["-static", "-fno-pic", "-fno-pie", *[f"-mtune={tuned_for}"] * bool(tuned_for)]
    return Toolchain(cpu, cross=True, compiler=None if compiler == "gcc" else compiler, flags=flags)


def work_of(layer: Layer) -> Work:
    buffers, result = layer.trace.buffers, layer.result
    touched = {load.attr.buffer for load in layer.loads} | {store.buffer for store in layer.trace.stores}
    moved = {name: math.prod(shape_of(buffers[name])) for name in touched}
    for name in touched - {store.buffer for store in layer.trace.stores}:
        reads = sum(layer.evaluations(load) for load in layer.loads if load.attr.buffer == name)
        moved[name] = min(moved[name], reads)
    factor = max(layer.loads, key=layer.evaluations).dtype if layer.loads else result.dtype
    return Work(
        layer.name,
        layer.kinds,
        result.dtype.storage,
        shape_of(result),
        layer.multiply_adds,
        factor,
        sum(count * buffers[name].dtype.size for name, count in moved.items()),
    )


def allowed_steps(layers: Sequence[Layer]) -> int:
    """Integers are exact, unless they are rounded from float sums or maths functions."""
    inexact = (
        node.op in ("reduce", "call") and node.dtype.is_float
        for layer in layers
        for node in layer.trace.nodes()
    )
    return int(any(inexact))


def model_workload(program: Program, settings: Settings, inputs: Sequence[Array] | None = None) -> Workload:
    """The C that `acl-gen compile` writes, with a section for each layer."""
    inputs = random_inputs(program.inputs) if inputs is None else inputs
    steps = allowed_steps(program.layers)
    given = {f"bench_input_{at}": array for at, array in enumerate(inputs)}
    outputs = {
        f"bench_output_{at}": Expected(array, steps) for at, array in enumerate(evaluate(program, inputs))
    }
    caller = render("bench/model.c.j2", name=settings.name, inputs=[*given], outputs=[*outputs])
    return Workload(
        f"{settings.source} for {settings.cpu.name}{', with fast math' * settings.fast_math}",
        settings.cpu,
        [*map(work_of, program.layers)],
        {**library_of(program, settings).files, "bench_model.c": caller},
        given,
        outputs,
    )
