"""A model as a NEON C library: a header, the kernels with their calls, and the weights."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from acl_gen.dsl import ArgumentError

from ...c.indices import bracketed
from ...c.names import comment, element_type
from ...c.render import render
from ...c.routine import Routine
from ...lower.index_widths import LIMIT
from ...neon.cpus import DEFAULT_CPU, Cpu
from ...neon.library_headers import intrinsics_header, neon_headers, prologue
from ...neon.regions import region, suffix_of, test_for
from ...neon.routines import target_for
from ...program.arena import aligned
from ...program.layers import Program
from ...program.phases import with_phases
from ...project.cmake import Library
from ..errors import printable
from .description import header_values, summary
from .fleet import CpuStep, Fleet, link_fleet, lower_for
from .linking import Linked, MemoryAddress, link
from .merging import merged
from .settings import Settings
from .sizes import SizeText


class _KernelCall(NamedTuple):
    test: str  # of the CPU's features; the last call of a layer has none
    function: str
    pointers: list[tuple[str, str]]
    parts: int
    repacks: list[str]  # the arguments of each call that lays out weights for it


class _LayerCall(NamedTuple):
    summary: str
    kinds: str
    choices: list[_KernelCall]
    condition: str  # without which it has nothing to do
    report: str  # a pointer to the number that it writes, if the caller reads that
    found_size: str  # the size which that number is; if none, it is the test of its loop

    @property
    def parts(self) -> int:
        return max(choice.parts for choice in self.choices)

    @property
    def repacks(self) -> bool:
        return any(choice.repacks for choice in self.choices)

    @property
    def uses_sizes(self) -> bool:
        values = (value for choice in self.choices for value, _ in choice.pointers)
        return any("size->" in text for text in (self.condition, *values))


def lowered(program: Program, settings: Settings) -> Fleet:
    program = with_phases(program, target_for(settings.cpu))
    if settings.cpu.better:
        return link_fleet(program, settings)
    return Fleet.of_one(merged(link(program, settings.name, partial(lower_for, settings.cpu))), settings.cpu)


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


def refuse_what_is_too_large(linked: Linked[Routine], cpu: Cpu) -> None:
    program = linked.program
    sizes = {
        "the arena": arena_size(program),
        "the state": program.state_bytes,
        "the weights": linked.weights.size,
    }
    sizes |= {port.name: port.block.capacity for port in program.inputs + program.outputs}
    for name, size in sizes.items():
        if cpu.is_32_bit and size >= LIMIT:
            raise ArgumentError(
                f"{printable(name)} would take {size:,} bytes, and offsets on {cpu.name} reach only 2 GiB; "
                "use smaller shapes, or a CPU of 64 bits"
            )


def library(fleet: Fleet, settings: Settings) -> Library:
    linked = fleet.linked
    refuse_what_is_too_large(linked, settings.cpu)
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
    calls = [_call(at, choices, sizes) for at, choices in enumerate(fleet.choices)]
    plain = _kernels_for(DEFAULT_CPU if cpu.better else cpu, fleet)
    helpers = {name: text for kernel in plain for name, text in kernel.helpers.items()}
    regions = [
        _region(each, own, helpers) for each in reversed(cpu.better) if (own := _kernels_for(each, fleet))
    ]
    source = render(
        "models/neon.c.j2",
        **values,
        intrinsics=intrinsics_header(cpu),
        prologue=prologue(cpu, [feature for kernel in plain for feature in kernel.features]),
        asks_for_features=bool(regions),
        helpers=[*dict.fromkeys([*helpers.values(), *sizes.helpers.values()])],
        kernels=[*(kernel.text for kernel in plain), *regions],
        calls=calls,
        index_faults=linked.index_faults and _pointer(linked.index_faults, "const int32_t *", sizes),
        null_pointer=f"{values['NAME']}_NULL_POINTER",
    )
    files: dict[str, str | bytes] = {f"{name}.h": render("models/neon.h.j2", **values), f"{name}.c": source}
    files |= linked.weights.files(settings, linked.fingerprint, values)
    if settings.pool:
        files |= {f"{name}_pool.{kind}": render(f"models/pool.{kind}.j2", **values) for kind in "hc"}
    return Library(name, files | neon_headers(cpu), cpu.march_for(files.values()), uses_threads=settings.pool)


def _kernels_for(cpu: Cpu, fleet: Fleet) -> list[Routine]:
    names = {each.step.function for choices in fleet.choices for each in choices if each.cpu == cpu}
    return [kernel for kernel in fleet.linked.kernels if kernel.name in names]


def _region(cpu: Cpu, kernels: list[Routine], plain_helpers: dict[str, str]) -> str:
    helpers = {name: text for kernel in kernels for name, text in kernel.helpers.items()}
    return region(cpu, [kernel.text for kernel in kernels], helpers, plain_helpers, suffix_of(cpu))


def _call(at: int, choices: list[CpuStep], sizes: SizeText) -> _LayerCall:
    step = choices[-1].step
    layer = step.layer
    return _LayerCall(
        summary(at, layer),
        comment(layer.kinds),
        [_kernel_call(each, each is choices[-1], sizes) for each in choices],
        sizes.has_work(layer),
        _pointer(step.result, f"const {element_type(layer.result.dtype)} *", sizes) if layer.reports else "",
        sizes.value(layer.found_size.symbol) if layer.found_size else "",
    )


def _kernel_call(choice: CpuStep, is_last: bool, sizes: SizeText) -> _KernelCall:
    cpu, step, repacked = choice
    pointers = [
        (sizes.value(argument.key), "size")
        if argument.kind == "symbol"
        else (_pointer(step.addresses[argument.name], argument.ctype, sizes), argument.name)
        for argument in step.routine.arguments
        if argument.kind not in ("start", "end")
    ]
    repacks = [
        ", ".join(
            [
                _pointer(target, "uint32_t *", sizes),
                _pointer(source, "const uint32_t *", sizes),
                *map(str, how),
            ]
        )
        for source, target, how in repacked
    ]
    test = "" if is_last else test_for(cpu, "memory->features")
    return _KernelCall(test, step.function, pointers, step.routine.parts, repacks)


def _pointer(address: MemoryAddress, ctype: str, sizes: SizeText) -> str:
    space, offset, position = address
    base = f"memory->{space}"
    if space in ("inputs", "outputs"):
        base = f"{base}[{position}]"
        base = f"({'const char' if space == 'inputs' else 'char'} *){base}" if offset else base
    place = f"({base} + {bracketed(sizes.value(offset))})" if offset else base
    return f"({ctype.replace('restrict', '').strip()}){place}"
