"""A model as a NEON C library: a header, the kernels with their calls, and the weights."""

from __future__ import annotations

from typing import NamedTuple

from ... import neon
from ...c.names import comment
from ...c.render import render
from ...c.routine import Routine
from ...neon.cpus import FEATURE_MACROS
from ...neon.library_headers import neon_headers
from ...neon.routines import target_for
from ...program.layers import Layer, Program
from ...program.phases import with_phases
from ...project.cmake import Library
from .description import header_values, summary
from .linking import LayerStep, Linked, MemoryAddress, link
from .settings import Settings


class _LayerCall(NamedTuple):
    summary: str
    kinds: str
    function: str
    pointers: list[tuple[str, str]]
    parts: int


def lowered(program: Program, settings: Settings) -> Linked[Routine]:
    def lower(layer: Layer, name: str) -> Routine:
        return neon.routine(layer.trace, name, settings.cpu, constants=layer.constants(), splittable=True)

    return link(with_phases(program, target_for(settings.cpu)), settings.name, lower)


def library(linked: Linked[Routine], settings: Settings) -> Library:
    program, name, cpu = linked.program, settings.name, settings.cpu
    values = header_values(program, settings)
    features = sorted({feature for kernel in linked.kernels for feature in kernel.features})
    source = render(
        "models/neon.c.j2",
        **values,
        cpu=cpu,
        prologue=render("neon/prologue"),
        feature_macros=[FEATURE_MACROS[feature] for feature in features],
        helpers=linked.helpers,
        kernels=[kernel.text for kernel in linked.kernels],
        calls=[_call(at, step, name) for at, step in enumerate(linked.steps)],
        index_faults=linked.index_faults and _pointer(linked.index_faults, "const int32_t *", name),
    )
    files = {
        f"{name}.h": render("models/neon.h.j2", **values),
        f"{name}.c": source,
        f"{name}_weights.c": render("models/weights.c.j2", **values, weights=linked.weights),
    }
    return Library(name, files | neon_headers(), cpu.march)


def _call(at: int, step: LayerStep[Routine], name: str) -> _LayerCall:
    pointers = [
        (_pointer(step.addresses[argument.name], argument.ctype, name), argument.name)
        for argument in step.routine.arguments
        if argument.kind not in ("start", "end")
    ]
    return _LayerCall(
        summary(at, step.layer), comment(step.layer.kinds), step.function, pointers, step.routine.parts
    )


def _pointer(address: MemoryAddress, ctype: str, name: str) -> str:
    space, offset, position = address
    if space in ("inputs", "outputs"):
        base = f"memory->{space}[{position}]"
        byte = "const char" if space == "inputs" else "char"
        place = f"(({byte} *){base} + {offset})" if offset else base
    else:
        place = f"({'memory->arena' if space == 'arena' else f'{name}_weights'} + {offset})"
    return f"({ctype.replace('restrict', '').strip()}){place}"
