"""Runs a program on each kind of backend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...program.faults import refuse_faults
from ...program.layers import Program
from ...progress import counted
from ...runtime.backend import Backend

Runner = Callable[[Sequence[Array]], list[Array]]


def runner_for(program: Program, backend: Backend) -> Runner:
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


def evaluate(program: Program, inputs: Sequence[Array]) -> list[Array]:
    """In numpy, and in the arena as it is planned."""
    outputs = program.empty_outputs()
    memory = program.memory_in(np.zeros(program.arena_bytes, np.uint8), inputs, outputs)
    for layer in counted("running layers in numpy", program.layers):
        layer.evaluate(memory)
    if program.index_faults:
        refuse_faults(program.index_checks, memory[program.index_faults])
    return outputs
