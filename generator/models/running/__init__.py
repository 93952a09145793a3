"""Runs models. A program, a backend and input arrays come in, and output arrays go out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...program.faults import refuse_faults
from ...program.layers import Layer, Program
from ...program.sizing import NO_SIZES, SizeValues, program_at
from ...program.turns import report_in, unrolled
from ...progress import doing
from ...runtime.backend import Backend


class ProgramRunner(Protocol):
    """Takes the inputs, the value of each size, and the state's memory, which it updates."""

    def __call__(
        self, inputs: Sequence[Array], values: SizeValues = ..., state: Array | None = ...
    ) -> list[Array]: ...


def runner_for(program: Program, backend: Backend) -> ProgramRunner:
    if backend.name == "numpy":
        return partial(evaluate, program)
    # Imported on first use, since each needs its backend's packages.
    if backend.name == "opencl":
        from ...runtime.opencl_backend import OpenclBackend
        from .opencl import OpenclRunner

        assert isinstance(backend, OpenclBackend)
        return OpenclRunner(program, backend)
    from ...runtime.neon_backend import NeonBackend
    from .neon import NeonRunner

    assert isinstance(backend, NeonBackend)
    return NeonRunner(program, backend)


def evaluate(
    program: Program, inputs: Sequence[Array], values: SizeValues = NO_SIZES, state: Array | None = None
) -> list[Array]:
    """In numpy, and in the arena as it is planned."""
    return evaluated(program_at(program, values), inputs, state)[0]


def evaluated(
    program: Program,
    inputs: Sequence[Array],
    state: Array | None = None,
    change: Callable[[Layer, Array], None] | None = None,
) -> tuple[list[Array], list[int]]:
    """The outputs of a program of fixed sizes, and each number that a layer reported.

    `change` gets each layer that has run, and its result.
    """
    outputs, outcomes = program.empty_outputs(), list[int]()
    memory = program.memory_in(np.zeros(program.arena_bytes, np.uint8), inputs, outputs, state)

    def report_of(at: int) -> int:
        outcomes.append(report_in(memory, program.layers[at]))
        return outcomes[-1]

    with doing("running layers in numpy", None if program.inner_dims else len(program.layers)) as activity:
        for _, layer in unrolled(program.layers, report_of):
            layer.evaluate(memory)
            if change and layer.points:
                change(layer, layer.arrays(memory)[layer.result.name])
            activity.done += 1
    if program.index_faults:
        refuse_faults(program.index_checks, memory[program.index_faults])
    return outputs, outcomes
