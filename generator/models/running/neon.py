"""Builds the C that `acl-gen compile` writes, and calls it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...runtime.machine import Request, Span
from ...runtime.neon_backend import NeonBackend
from ...runtime.tensor import aligned_bytes
from ..output import Settings, library_of
from ..program.arena import ALIGNMENT
from ..program.layers import Program


class Compiled:
    def __init__(self, program: Program, backend: NeonBackend) -> None:
        self._program, self._machine, self._settings = program, backend.machine, Settings(cpu=backend.cpu)
        self._library = backend.toolchain.library(library_of(program, self._settings).files)

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        program = self._program
        outputs, arena = program.empty_outputs(), aligned_bytes(program.arena_bytes)
        spans = [
            Span(port.name, array.ctypes.data, array.nbytes, port.block.kind != "input", array.itemsize)
            for port, array in zip(program.inputs + program.outputs, [*inputs, *outputs], strict=True)
        ]
        pointers = np.array([span.address for span in spans], np.uint64)
        fields = range(pointers.ctypes.data, pointers.ctypes.data + pointers.nbytes, pointers.itemsize)
        spans.append(Span("the pointers", fields[0], pointers.nbytes))
        spans.append(Span("the arena", arena.ctypes.data, arena.nbytes, True, ALIGNMENT))
        call = (fields[0], fields[len(inputs)], arena.ctypes.data if arena.size else 0)
        entry = f"{self._settings.name}_run"
        reply = self._machine.call(Request(self._library, entry, [call], spans, fields, returns_status=False))
        assert not reply.code, f"{entry} refused its arguments"
        return outputs
