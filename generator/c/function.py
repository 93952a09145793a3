"""A program as C functions: one for each loop nest, and one that chooses among them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Node
from acl_gen.dsl.trace import Trace

from ..lower.addresses import moving_buffers
from ..lower.build import build_loops
from ..lower.ir.program import LoopProgram, stem_of
from ..lower.ir.statements import Nest
from ..lower.passes import LOOP_PASSES, STEP_PASSES, run_passes
from ..lower.version import Versions
from ..lower.versions import plain_version
from ..lower.watching import Watcher
from .dialect import Dialect
from .names import Namer
from .placed import Printed
from .printer import Printer
from .render import render
from .routine import Argument, Routine
from .wrapping import listed, signature

_MOST_PLAIN_PARAMETERS = 8  # what AArch64 passes in registers; a kernel for any shape takes more in a struct
_STRUCT = "args"


def function(versions: Versions, program: LoopProgram, dialect: Dialect, name: str) -> Routine:
    """The function takes only what its text uses, and the bounds of its window."""
    text, arguments, struct = _Functions(versions, program, dialect, name).written()
    trace, schedule = versions.plain.trace, versions.plain.schedule
    along = schedule.vector if schedule.lanes > 1 else None
    is_padded = along is not None and schedule.leftover == "padded"
    moving = moving_buffers(trace, str(along)) if is_padded else set()
    return Routine(
        name=name,
        text=text,
        arguments=tuple(arguments),
        struct=struct,
        helpers=dialect.helpers,
        packed=tuple(array for array in versions.packed if any(each.key == array.name for each in arguments)),
        steps={along: schedule.lanes} if along and (schedule.aligned or is_padded) else {},
        padding={
            key: schedule.lanes
            for key, buffer in trace.buffers.items()
            if key in moving and not buffer.constant
        },
        parts=program.parts.total if program.parts else 1,
    )


def plain_function(trace: Trace, dialect_for: Callable[[LoopProgram], Dialect], name: str) -> Routine:
    """Scalar loops over a whole trace, for work that is done once."""
    versions = plain_version(trace)
    program = run_passes(build_loops(versions, windowed=False), LOOP_PASSES + STEP_PASSES, Watcher())
    return function(versions, program, dialect_for(program), name)


class _CFunction(NamedTuple):
    """`own` are the parameters that its caller has computed, as C declares them."""

    name: str
    note: str
    lines: list[Printed]
    used: set[str]
    own: list[str]


class _Functions:
    def __init__(self, versions: Versions, program: LoopProgram, dialect: Dialect, name: str) -> None:
        self._program, self._dialect, self._name = program, dialect, name
        self._namer = Namer([name, _STRUCT])
        for key in (key for key, buffer in program.buffers.items() if buffer.data is not None):
            self._namer[key]  # a table's array has its name already
        self._arguments = self._candidates({array.name for array in versions.packed})
        self._nest_names = Namer([_STRUCT])
        self._nests: list[_CFunction] = []
        self._calls: list[tuple[list[str], _CFunction, list[str]]] = []

    def _candidates(self, packed: set[str]) -> dict[str, Argument]:
        """By the name that each has in the program. Operands and parameters choose their C names first."""
        program, dialect, index = self._program, self._dialect, f"{self._dialect.index_type} "
        found = {}
        for key, buffer in sorted(program.buffers.items(), key=lambda item: item[1].role != "input"):
            if buffer.role != "scratch" and buffer.data is None:
                kind: Literal["packed", "buffer"] = "packed" if key in packed else "buffer"
                found[key] = Argument(kind, key, self._namer[key], dialect.pointer_type(key), buffer.dtype)
        for key, source in program.sources.items():
            if source.dtype:
                node, ctype = Node("scalar", source.dtype, attr=key), f"{dialect.ctype(source.dtype)} "
                found[key] = Argument("scalar", key, self._namer[key], ctype, source.dtype, node)
            else:
                found[key] = Argument("symbol", key, self._namer[key], index)
        for axis, (start, end) in program.window.items():
            found[start] = Argument("start", axis, self._namer[start], index)
            found[end] = Argument("end", axis, self._namer[end], index)
        return found

    def written(self) -> tuple[str, list[Argument], str]:
        """The text, the arguments, and the name of the struct that holds those, if one does."""
        program = self._program
        is_one_nest = len(program.nests()) <= 1
        printer = Printer(self._dialect, self._namer, outline=None if is_one_nest else self._outlined)
        placed = printer.placed(program.body, program.facts)
        bounds = {symbol for pair in program.window.values() for symbol in pair}
        taken = printer.used.union(bounds, *(nest.used for nest in self._nests))
        arguments = [argument for key, argument in self._arguments.items() if key in taken]
        self._dialect.define_tables(taken)
        is_windowed = any(source.kind != "size" for source in program.sources.values())
        struct = f"{self._name}_args" if is_windowed and len(arguments) > _MOST_PLAIN_PARAMETERS else ""
        for call, nest, own in self._calls:
            passed = [_STRUCT] if struct else [argument.name for argument in self._among(nest.used)]
            call += listed([*passed, *own], f"{nest.name}(", "    ")
            call[-1] += ");"
        lines = printer.printed(placed)
        if not struct:
            unused = bounds - printer.used.union(*(nest.used for nest in self._nests))
            lines[:0] = [f"(void){argument.name};" for argument in self._among(unused)]
        entry = _CFunction(self._name, "", lines, printer.used if struct else taken, [])
        texts = [self._text(each, struct) for each in (*self._nests, entry)]
        if struct:
            texts.insert(0, render("project/arguments.c.j2", name=struct, arguments=arguments))
        return "\n".join(texts), arguments, struct

    def _among(self, keys: Iterable[str]) -> list[Argument]:
        wanted = set(keys)
        return [argument for key, argument in self._arguments.items() if key in wanted]

    def _outlined(self, nest: Nest, facts: Facts, caller: Printer) -> list[str]:
        """The call is written last, when it is known how the arguments are passed."""
        own: dict[str, str] = {}
        namer = Namer(self._namer.taken)
        for symbol in caller.known_symbols():
            own[symbol] = namer.fresh(stem_of(symbol))
        printer = Printer(self._dialect, namer, lambda symbol: own.get(symbol) or self._namer[symbol])
        lines = printer.lines(nest.body, facts)
        passed = [symbol for symbol in own if symbol in printer.used]
        declared = [self._type_of(symbol) + own[symbol] for symbol in passed]
        name = f"{self._name}_{self._nest_names.fresh(nest.name or 'nest')}"
        self._nests.append(_CFunction(name, nest.note, lines, printer.used - own.keys(), declared))
        self._calls.append((call := list[str](), self._nests[-1], [*map(caller.spell, passed)]))
        return call

    def _type_of(self, symbol: str) -> str:
        is_buffer = symbol in self._program.buffers
        return self._dialect.pointer_type(symbol) if is_buffer else f"{self._dialect.index_type} "

    def _text(self, function: _CFunction, struct: str) -> str:
        arguments, lines = self._among(function.used), function.lines
        parameters = [argument.ctype + argument.name for argument in arguments]
        if struct:
            # As local variables they are sure not to change with a store, so they can stay in registers.
            parameters, lines = [f"const {struct} *{_STRUCT}"], [*_unpacked(arguments), *lines]
            passes_it_on = function.name == self._name and self._nests
            if not arguments and not passes_it_on:
                lines.insert(0, f"(void){_STRUCT};")
        head = signature(f"static void {function.name}", [*parameters, *function.own])
        return render("project/function.c.j2", signature=head, items=lines, summary=function.note)


def _unpacked(arguments: list[Argument]) -> list[Printed]:
    """Declarations that copy the struct's fields. Neighbours of one plain type share a declaration."""
    lines: list[Printed] = []
    for ctype, alike in itertools.groupby(arguments, lambda argument: argument.ctype):
        copies = [f"{argument.name} = {_STRUCT}->{argument.name}" for argument in alike]
        if ctype.endswith("*"):
            lines += [f"{ctype}{copy};" for copy in copies]
        else:
            *first, last = listed(copies, f"const {ctype}", "    ", margin=4)
            lines += [*first, f"{last};"]
    return [*lines, ""] if lines else []
