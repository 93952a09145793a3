"""Builds the C that `acl-gen compile` writes, and calls it."""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl.dtypes import Array

from ...c.render import render
from ...neon.routines import target_for
from ...program.arena import ALIGNMENT
from ...program.faults import refuse_faults
from ...program.layers import Program
from ...program.phases import with_phases
from ...program.sizing import NO_SIZES, SizeValues, program_at
from ...runtime.machine import Request, Span
from ...runtime.neon_backend import NeonBackend
from ...runtime.tensor import aligned_bytes
from ..output import Settings, library_of
from ..output.neon import arena_size, run_arguments

_INDEX_OUT_OF_RANGE = 3  # as in the header


class NeonRunner:
    def __init__(self, program: Program, backend: NeonBackend) -> None:
        program = with_phases(program, target_for(backend.cpu))
        self._program, self._machine = program, backend.machine
        settings = Settings(cpu=backend.cpu, pool=backend.threads > 1)
        arguments = [*run_arguments(program, settings)]
        entry = render(
            "models/entry.c.j2",
            name=settings.name,
            threads=backend.threads,
            arguments=arguments,
            state_is_optional=program.state_is_optional,
        )
        self._entry = f"{settings.name}_entry"
        self._library = backend.toolchain.library({**library_of(program, settings).files, "entry.c": entry})

    def __call__(
        self, inputs: Sequence[Array], values: SizeValues = NO_SIZES, state: Array | None = None
    ) -> list[Array]:
        program = self._program
        outputs, arena = program.empty_outputs(values), aligned_bytes(arena_size(program))
        state = aligned_bytes(program.state_bytes) if state is None else state
        sizes = self._machine.words([values[dim.symbol] for dim in program.sizes])
        spans = [
            Span(port.name, array.ctypes.data, array.nbytes, port.block.kind != "input", array.itemsize)
            for port, array in zip(program.inputs + program.outputs, [*inputs, *outputs], strict=True)
        ]
        spans += [
            Span("the arena", arena.ctypes.data if arena.size else 0, arena.nbytes, True, ALIGNMENT),
            Span("the sizes", sizes.ctypes.data, sizes.nbytes),
            Span("the state", state.ctypes.data, state.nbytes, True, ALIGNMENT),
        ]
        pointers = self._machine.words([span.address for span in spans])
        fields = range(pointers.ctypes.data, pointers.ctypes.data + pointers.nbytes, pointers.itemsize)
        targets = {field: span.address for field, span in zip(fields, spans, strict=True)}
        spans.append(Span("the pointers", fields[0], pointers.nbytes))
        call = (fields[0], fields[len(inputs)], fields[len(inputs) + len(outputs)])
        reply = self._machine.call(
            Request(self._library, self._entry, [call], spans, targets, returns_status=False)
        )
        if reply.code == _INDEX_OUT_OF_RANGE:
            assert program.index_faults
            faults = arena[program.offsets[program.index_faults] :][: program.index_faults.nbytes]
            refuse_faults(program_at(program, values).index_checks, faults)
        assert not reply.code, f"{self._entry} refused its arguments"
        return outputs
