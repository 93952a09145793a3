"""Runs a program on each kind of backend."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...runtime.backend import Backend
from ...runtime.progress import counted
from ..program.index_checks import refuse_faults
from ..program.layers import Program

Runner = Callable[[Sequence[Array]], list[Array]]

_MODULES = {"neon": ".neon", "qemu": ".neon", "opencl": ".opencl"}


def runner_for(program: Program, backend: Backend) -> Runner:
    if backend.name == "numpy":
        return partial(evaluate, program)
    runner: Runner = importlib.import_module(_MODULES[backend.name], __name__).Compiled(program, backend)
    return runner


def evaluate(program: Program, inputs: Sequence[Array]) -> list[Array]:
    """In numpy, and in the arena as it is planned."""
    outputs = program.empty_outputs()
    memory = program.memory_in(np.zeros(program.arena_bytes, np.uint8), inputs, outputs)
    for layer in counted("running layers in numpy", program.layers):
        layer.evaluate(memory)
    if program.index_faults:
        refuse_faults(program.index_checks, memory[program.index_faults])
    return outputs
