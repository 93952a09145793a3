"""Runs a program on each kind of backend."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...runtime.backend import Backend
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
    arena = np.zeros(program.arena_bytes, np.uint8)
    memory = {block: arena[offset : offset + block.nbytes] for block, offset in program.offsets.items()}
    ports = zip(program.inputs + program.outputs, [*inputs, *outputs], strict=True)
    memory |= {port.block: array for port, array in ports}
    for layer in program.layers:
        layer.evaluate(memory)
    return outputs
