"""A model as a NEON C library: a header, the kernels with their calls, and the weights."""

from __future__ import annotations

from typing import NamedTuple

from ... import neon
from ...c.indices import bracketed
from ...c.names import comment, element_type
from ...c.render import render
from ...c.routine import Routine
from ...neon.cpus import FEATURE_MACROS
from ...neon.library_headers import neon_headers
from ...neon.routines import target_for
from ...program.arena import aligned
from ...program.layers import Layer, Program
from ...program.phases import with_phases
from ...project.cmake import Library
from .description import header_values, summary
from .linking import LayerStep, Linked, MemoryAddress, link
from .merging import merged
from .settings import Settings
from .sizes import SizeText


class _LayerCall(NamedTuple):
    summary: str
    kinds: str
    function: str
    pointers: list[tuple[str, str]]
    parts: int
    condition: str  # without which it has nothing to do
    report: str  # a pointer to the number that it writes, if the caller reads that
    found_size: str  # the size which that number is; if none, it is the test of its loop

    @property
    def uses_sizes(self) -> bool:
        return any("size->" in text for text in (self.condition, *(value for value, _ in self.pointers)))


def lowered(program: Program, settings: Settings) -> Linked[Routine]:
    def lower(layer: Layer, name: str) -> Routine:
        return neon.routine(layer.trace, name, settings.cpu, constants=layer.constants(), splittable=True)

    return merged(link(with_phases(program, target_for(settings.cpu)), settings.name, lower))


def run_arguments(program: Program, settings: Settings) -> dict[str, str]:
    """The C type of each argument of NAME_run, with {} for its name."""
    arguments = {"inputs": "const void *const {}[]", "outputs": "void *const {}[]", "arena": "void *{}"}
    arguments |= {"sizes": f"const {settings.name}_sizes *{{}}"} if program.sizes else {}
    arguments |= {"state": "void *{}"} if program.takes_state else {}
    return arguments | ({"weights": "const void *{}"} if settings.external_weights else {})


def arena_size(program: Program) -> int:
    """A run that is given no state keeps one after its tensors."""
    return (
        aligned(program.arena_bytes) + program.state_bytes
        if program.state_is_optional
        else program.arena_bytes
    )


def library(linked: Linked[Routine], settings: Settings) -> Library:
    name, cpu, values = settings.name, settings.cpu, header_values(linked, settings)
    sizes, arguments = values["sizes"], run_arguments(linked.program, settings)
    declared = {"sizes": f"const {name}_sizes *sizes", "state": "const void *state"}
    values |= {
        "arena_bytes": arena_size(linked.program),
        "spare_state": aligned(linked.program.arena_bytes),
        "arguments": [*arguments],
        "parameters": [ctype.format(argument) for argument, ctype in arguments.items()],
        "size_parameters": [declared[argument] for argument in values["size_arguments"]],
    }
    features = sorted({feature for kernel in linked.kernels for feature in kernel.features})
    calls = [_call(at, step, sizes) for at, step in enumerate(linked.steps)]
    source = render(
        "models/neon.c.j2",
        **values,
        cpu=cpu,
        prologue=render("neon/prologue"),
        march=cpu.march_for(FEATURE_MACROS[feature] for feature in features),
        feature_macros=[FEATURE_MACROS[feature] for feature in features],
        helpers=[*dict.fromkeys([*linked.helpers, *sizes.helpers.values()])],
        kernels=[kernel.text for kernel in linked.kernels],
        calls=calls,
        index_faults=linked.index_faults and _pointer(linked.index_faults, "const int32_t *", sizes),
        null_pointer=f"{values['NAME']}_NULL_POINTER",
    )
    files: dict[str, str | bytes] = {f"{name}.h": render("models/neon.h.j2", **values), f"{name}.c": source}
    files |= linked.weights.files(settings, linked.fingerprint, values)
    if settings.pool:
        files |= {f"{name}_pool.{kind}": render(f"models/pool.{kind}.j2", **values) for kind in "hc"}
    return Library(name, files | neon_headers(), cpu.march_for(files.values()), uses_threads=settings.pool)


def _call(at: int, step: LayerStep[Routine], sizes: SizeText) -> _LayerCall:
    pointers = [
        (sizes.value(argument.key), "size")
        if argument.kind == "symbol"
        else (_pointer(step.addresses[argument.name], argument.ctype, sizes), argument.name)
        for argument in step.routine.arguments
        if argument.kind not in ("start", "end")
    ]
    layer, condition = step.layer, sizes.has_work(step.layer)
    return _LayerCall(
        summary(at, layer),
        comment(layer.kinds),
        step.function,
        pointers,
        step.routine.parts,
        condition,
        _pointer(step.result, f"const {element_type(layer.result.dtype)} *", sizes) if layer.reports else "",
        sizes.value(layer.found_size.symbol) if layer.found_size else "",
    )


def _pointer(address: MemoryAddress, ctype: str, sizes: SizeText) -> str:
    space, offset, position = address
    base = f"memory->{space}"
    if space in ("inputs", "outputs"):
        base = f"{base}[{position}]"
        base = f"({'const char' if space == 'inputs' else 'char'} *){base}" if offset else base
    place = f"({base} + {bracketed(sizes.value(offset))})" if offset else base
    return f"({ctype.replace('restrict', '').strip()}){place}"
