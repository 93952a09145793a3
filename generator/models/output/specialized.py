"""One call of a kernel or an operator as a C function for just those shapes, in one .c and one .h."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acl_gen.dsl import Error, Kernel, Operator, Plan, TensorInfo, u8
from acl_gen.dsl.variant_names import operator_name
from acl_gen.dsl.view import Storage

from ... import neon
from ...c.contract_files import unique_name
from ...c.names import SYSTEM_HEADERS, Namer, comment, element_type
from ...c.render import render
from ...c.routine import Argument, Routine
from ...c.scalar import ScalarC
from ...c.wrapping import listed, signature
from ...neon.cpus import Cpu
from ...neon.library_headers import intrinsics_header, neon_headers, prologue
from ...neon.routines import target_for
from ...program.arena import plan_arena
from ...program.fusion import fuse
from ...program.launches import LayerMaker
from ...program.layers import Block, Layer, Place, Port, Program
from ...program.phases import with_phases
from ...project.cmake import Library
from .description import spelled
from .linking import LayerStep, link
from .neon import refuse_what_is_too_large


def specialized_library(
    subject: Kernel | Operator, plan: Plan, fixed: Mapping[str, Any], cpu: Cpu, name: str
) -> Library:
    """A kernel's run-time parameters stay open, but for those that are `fixed` or that shapes depend on."""
    is_kernel = isinstance(subject, Kernel)
    ports = _ports(subject, plan)
    symbols = _open_symbols(plan, fixed) if is_kernel else {}
    first = next(iter(ports.values())).info.dtype
    stem = unique_name(subject.name.lower(), "", set(SYSTEM_HEADERS))
    function = unique_name(
        plan.launches[0].call.variant.name if is_kernel else operator_name(subject.name, first, {}, {}),
        "",
        set(),
    )

    def lower(layer: Layer, own: str) -> Routine:
        routine = neon.routine(layer.trace, own, cpu, constants=layer.constants())
        if symbols and any(array.data is None for array in routine.packed):
            raise Error(
                f"a table of {subject.name} depends on its parameters; fix them with --set NAME=VALUE"
            )
        return routine

    linked = link(with_phases(_program(plan, ports, subject.name, symbols), target_for(cpu)), function, lower)
    refuse_what_is_too_large(linked, cpu)
    namer = Namer(["workspace"])
    names = {key: namer.fresh(port.name) for key, port in ports.items()} | {
        key: namer[key] for key in symbols
    }
    written = {block for layer in linked.program.layers for block in layer.writes}
    parameters = {
        names[key]: f"{'const ' if port.block not in written else ''}{element_type(port.info.dtype)} *"
        for key, port in ports.items()
    }
    parameters |= {names[symbol]: ctype for symbol, ctype in symbols.items()}
    parameters |= {"workspace": "void *"} if linked.program.arena_bytes else {}
    bases = {port.block: names[key] for key, port in ports.items()}
    values = {
        "stem": stem,
        "function": function,
        "head": signature(f"void {function}_direct", [ctype + each for each, ctype in parameters.items()]),
        "tensors": [
            comment(f"{names[key]}: {spelled(port.info.dtype, port.info.shape)}")
            for key, port in ports.items()
        ],
        "workspace_bytes": linked.program.arena_bytes,
    }
    source = render(
        "neon/specialized.c.j2",
        **values,
        intrinsics=intrinsics_header(cpu),
        prologue=prologue(cpu, [feature for kernel in linked.kernels for feature in kernel.features]),
        texts=[*linked.helpers, *(kernel.text for kernel in linked.kernels)],
        literals=[*linked.weights.literals()],
        parameters=parameters,
        lines=[line for step in linked.steps for line in _call(step, function, bases, names)],
    )
    files = {f"{stem}.h": render("neon/specialized.h.j2", **values), f"{stem}.c": source}
    return Library(name, files | neon_headers(cpu), cpu.march_for(files.values()))


def _ports(subject: Kernel | Operator, plan: Plan) -> dict[Any, Port]:
    """By storage, in the declared order."""
    if isinstance(subject, Kernel):
        names = {view.storage: name for name, view in plan.launches[0].views.items()}
    else:
        last = len(subject.inputs) - 1
        names = {
            Storage("input", at): subject.inputs[min(at, last)].name
            for at, info in enumerate(plan.inputs)
            if info
        }
        names |= {Storage("output", at): "dst" for at in range(len(plan.outputs))}
    ports = {}
    for storage, name in names.items():
        is_input = storage.kind == "input"
        info: TensorInfo | None = (plan.inputs if is_input else plan.outputs)[storage.position]
        assert info
        ports[storage] = Port(name, info, Block(name, "input" if is_input else "output", info.nbytes))
    return ports


def _open_symbols(plan: Plan, fixed: Mapping[str, Any]) -> dict[str, str]:
    """The C type of each."""
    trace = plan.launches[0].call.trace
    shaping = {
        symbol for buffer in trace.buffers.values() for extent in buffer.shape for symbol in extent.symbols
    }
    return {
        symbol: f"{ScalarC().ctype(source.dtype) if source.dtype else 'ptrdiff_t'} "
        for symbol, source in trace.sources.items()
        if source.kind == "parameter" and source.owner not in fixed and symbol not in shaping
    }


def _program(plan: Plan, ports: Mapping[Storage, Port], name: str, symbols: Mapping[str, str]) -> Program:
    plan = copy.copy(plan)
    plan.launches = [
        each._replace(call=replace(each.call, open_symbols=frozenset(symbols))) for each in plan.launches
    ]
    absent = Port("", TensorInfo((), u8), Block("", "input", 0))
    inputs = tuple(ports.get(Storage("input", at), absent) for at in range(len(plan.inputs)))
    outputs = tuple(ports[Storage("output", at)] for at in range(len(plan.outputs)))
    sources, targets = ([Place(port.block) for port in side] for side in (inputs, outputs))
    return plan_arena(
        fuse(Program(inputs, outputs, tuple(LayerMaker().layers(plan, sources, targets, name))))
    )


def _call(
    step: LayerStep[Routine], function: str, bases: Mapping[Block, str], names: Mapping[Any, str]
) -> list[str]:
    def passed(argument: Argument) -> str:
        if argument.kind in ("start", "end"):
            return "0" if argument.kind == "start" else str(dict(step.layer.trace.axes)[argument.key])
        if argument.kind in ("symbol", "scalar"):
            return names[argument.key]
        space, offset, _ = step.addresses[argument.name]
        base = {"arena": "workspace", "weights": f"{function}_constants"}.get(space)
        base = base or bases[step.layer.places[argument.key].block]
        is_read = argument.ctype.startswith("const")
        return f"({argument.ctype})" + (
            f"(({'const ' if is_read else ''}char *){base} + {offset})" if offset else base
        )

    routine, given = step.routine, [*map(passed, step.routine.arguments)]
    opening, closing = (f"(&(const {step.function}_args){{", "});") if routine.struct else ("(", ");")
    *lines, last = listed(given, step.function + opening, "    ", margin=4)
    return [*lines, last + closing]
