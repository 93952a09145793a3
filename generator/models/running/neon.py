"""Builds the C that `acl-gen compile` writes, and calls it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl_gen.dsl.dtypes import Array

from ...c.render import render
from ...neon.routines import target_for
from ...program.arena import ALIGNMENT
from ...program.faults import refuse_faults
from ...program.layers import Program
from ...program.phases import with_phases
from ...runtime.machine import Request, Span
from ...runtime.neon_backend import NeonBackend
from ...runtime.tensor import aligned_bytes
from ..output import Settings, library_of

_INDEX_OUT_OF_RANGE = 3  # as in the header


class NeonRunner:
    def __init__(self, program: Program, backend: NeonBackend) -> None:
        program = with_phases(program, target_for(backend.cpu))
        self._program, self._machine, settings = program, backend.machine, Settings(cpu=backend.cpu)
        files, self._entry = dict(library_of(program, settings).files), f"{settings.name}_run"
        if backend.threads > 1:
            files["threads.c"] = render("models/threads.c.j2", name=settings.name, threads=backend.threads)
            self._entry += "_on_threads"
        self._library = backend.toolchain.library(files)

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
        request = Request(self._library, self._entry, [call], spans, fields, returns_status=False)
        reply = self._machine.call(request)
        if reply.code == _INDEX_OUT_OF_RANGE:
            assert program.index_faults
            memory = program.memory_in(arena, inputs, outputs)
            refuse_faults(program.index_checks, memory[program.index_faults])
        assert not reply.code, f"{self._entry} refused its arguments"
        return outputs
