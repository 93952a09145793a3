"""Runs a program on each kind of backend."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...program.faults import refuse_faults
from ...program.layers import Program
from ...program.sizing import NO_SIZES, SizeValues, program_at
from ...progress import counted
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
    program = program_at(program, values)
    outputs = program.empty_outputs()
    memory = program.memory_in(np.zeros(program.arena_bytes, np.uint8), inputs, outputs, state)
    for layer in counted("running layers in numpy", program.layers):
        layer.evaluate(memory)
    if program.index_faults:
        refuse_faults(program.index_checks, memory[program.index_faults])
    return outputs
