"""Traces and programs as text, for `emit --dump` and for tests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeGuard

from acl_gen.dsl import build
from acl_gen.dsl.graph import Names, Node, walk
from acl_gen.dsl.poly import ONE, ZERO, Poly
from acl_gen.dsl.trace import Trace

from .program import LoopProgram, statements, values_of
from .statements import (
    Allocate,
    Assign,
    Barrier,
    Body,
    Declare,
    Evaluate,
    For,
    If,
    Keep,
    LaneStore,
    Let,
    Nest,
    Note,
    Reread,
    Skip,
    Statement,
    Stretch,
    WorkItem,
    Write,
)

_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^", "shl": "<<",
    "shr": ">>", "lt": "<", "le": "<=", "eq": "==",
}  # fmt: skip
_LEAVES = ("const", "scalar", "variable", "splat", "state", "before")  # too short to be worth a name
_LONGEST_IN_LINE = 70
_INDENT = "  "


def trace_text(trace: Trace) -> str:
    values = _Values(trace.roots, trace.names)
    axes = ", ".join(f"{name} in 0..{extent}" for name, extent in trace.axes)
    lines: list[str] = []
    for buffer, position, value, condition, computed, over in trace.stores:
        place = _with_computed(_listed(position), ["", *map(values.text, computed)])
        text = f"{buffer}[{place}] = {values.text(value)}{values.proviso(condition)}"
        if over and over != trace.axes:
            text += " for " + _listed(f"{name} in 0..{extent}" for name, extent in over)
        lines += [*values.definitions(), text]
    return "".join([f"for {axes or 'one point'}:\n", *(f"{_INDENT}{line}\n" for line in lines)])


def program_text(program: LoopProgram) -> str:
    return "".join(f"{line}\n" for line in _block(program.body, program.names))


def _block(body: Body, names: Names) -> Iterator[str]:
    values = _Values(values_of(each for each in body if not isinstance(each, Evaluate)), names)
    for statement in body:
        lines = list(_statement(statement, values, names))
        yield from values.definitions()
        yield from lines
        values.forget({each.name for each in statements((statement,)) if _changes_value(each)})


def _changes_value(statement: Statement) -> TypeGuard[Assign | For]:
    return isinstance(statement, Assign) or (isinstance(statement, For) and statement.start is None)


def _indented(head: str, lines: Iterable[str]) -> Iterator[str]:
    yield f"{head}:"
    yield from (_INDENT + line for line in lines)


def _statement(statement: Statement, values: _Values, names: Names) -> Iterator[str]:
    match statement:
        case Nest():
            yield from _indented(f"nest {statement.name}".rstrip(), _block(statement.body, names))
        case For():
            yield from _indented(_loop_head(statement), _block(statement.body, names))
        case If(branches):
            for at, (condition, body) in enumerate(branches):
                head = (
                    "else"
                    if condition is build.TRUE
                    else f"{'elif' if at else 'if'} {values.text(condition)}"
                )
                yield from _indented(head, _block(body, names))
        case Write():
            yield from _write(statement, values)
        case LaneStore():
            yield _store(statement, values)
        case Let(name, value, mutable):
            yield f"{'counter' if mutable else 'let'} {name} = {value}"
        case Skip(condition, name, position):
            yield f"skip to {name} = {position}{values.proviso(condition)}"
        case Declare(name, value):
            yield f"var {name}: {_type(value)} = {values.text(value)}"
        case Assign(name, value):
            yield f"{name} = {values.text(value)}"
        case Evaluate(stores):
            takers = "store takes" if len(stores) == 1 else f"{len(stores)} stores take"
            yield f"evaluate what the next {takers}"
        case Keep(buffers):
            yield f"keep loads of {_listed(sorted(buffers))} here"
        case Reread(buffers):
            yield f"read {_listed(sorted(buffers))} anew"
        case Allocate(name, dtype, size, is_local):
            yield f"allocate {name}: {dtype}[{size}]" + (", local" if is_local else "")
        case Barrier(buffers, orders_operands):
            yield f"barrier for {_listed(sorted(buffers))}" + (" and the operands" if orders_operands else "")
        case WorkItem(name, query, count):
            yield f"let {name} = {query}" + (f", return from {count} on" if count else "")
        case Note(text):
            yield f"# {text}"


def _loop_head(loop: For) -> str:
    end = loop.end if loop.scale == 1 else f"({loop.end}) / {loop.scale}"
    head = f"for {loop.name} in {'' if loop.start is None else loop.start}..{end}"
    if loop.step != ONE:
        head += f" step {loop.step}"
    return head if loop.kind == "serial" else f"{head} ({loop.kind})"


def _write(write: Write, values: _Values) -> Iterator[str]:
    lines = [_store(store, values) for store in write.stores]
    heads = []
    if write.stretches:
        heads.append("vectors " + _listed(map(_stretch, write.stretches)))
    if write.points:
        points = (_listed(f"{name} = {at}" for name, at in point.items()) for point in write.points)
        heads.append("at " + _listed(f"({point})" for point in points))
    if heads or len(lines) > 1:
        yield from _indented(" ".join(heads) or "together", lines)
    else:
        yield from lines


def _stretch(stretch: Stretch) -> str:
    return f"{stretch.start} : {_lanes(stretch.lanes, stretch.wanted, stretch.skipped)}"


def _lanes(lanes: int, count: Poly | None, skipped: Poly = ZERO) -> str:
    text = str(lanes) if count is None else f"{count} of {lanes}"
    return text if skipped == 0 else f"{text} but the first {skipped}"


def _store(store: LaneStore, values: _Values) -> str:
    place = _with_computed(str(store.address), ["", *map(values.text, store.computed)])
    if store.lanes > 1:
        place += f" : {_lanes(store.lanes, store.count, store.skipped)}"
    stored = _listed(map(values.text, store.values))
    stored = f"interleave({stored})" if len(store.values) > 1 else stored
    stored = f"atomic {store.combine} of {stored}" if store.combine else stored
    return f"{store.buffer}[{place}] = {stored}{values.proviso(store.condition)}"


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _type(node: Node) -> str:
    return f"{node.dtype}x{node.lanes}" if node.lanes > 1 else str(node.dtype)


def _operand(text: str) -> str:
    outermost = text
    while (simpler := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", outermost)) != outermost:
        outermost = simpler
    return f"({text})" if " " in outermost else text


class _Values:
    """A value gets a line of its own if it is shared or long, or if the author named it."""

    def __init__(self, roots: list[Node], names: Names) -> None:
        self._uses = Counter([*roots, *(arg for node in walk(roots) for arg in node.args)])
        self._names = names
        self._texts: dict[Node, str] = {}
        self._counts = Counter[str]()
        self._definitions: list[str] = []

    def definitions(self) -> list[str]:
        """The lines that the texts since the last call need before them."""
        lines, self._definitions = self._definitions, []
        return lines

    def forget(self, changed: set[str]) -> None:
        """A name no longer stands for a value once a variable or a counter in it has changed."""
        if changed:
            self._texts = {node: text for node, text in self._texts.items() if changed.isdisjoint(node.free)}

    def proviso(self, condition: Node) -> str:
        return "" if condition is build.TRUE else f" if {self.text(condition)}"

    def text(self, root: Node) -> str:
        for node in walk([root], lambda node: node not in self._texts):
            text = _spelled(node, [self._texts[arg] for arg in node.args])
            is_long = len(text) > _LONGEST_IN_LINE and node is not root
            if node.op not in _LEAVES and (self._uses[node] > 1 or node in self._names or is_long):
                stem = self._names.get(node, "t")
                self._counts[stem] += 1
                name = (
                    stem if node in self._names and self._counts[stem] == 1 else f"{stem}{self._counts[stem]}"
                )
                self._definitions.append(f"{name} = {text}")
                text = name
            self._texts[node] = text
        return self._texts[root]


def _spelled(node: Node, args: list[str]) -> str:
    attr = node.attr
    match node.op:
        case "const":
            return str(node.array[()])
        case "scalar":
            return str(attr)
        case "variable":
            return str(attr.name)
        case "splat" if node.args[0].op == "const":
            return args[0]
        case "index":
            return f"{node.dtype}({attr})"
        case "test":
            return f"{attr} >= 0"
        case "load" if node.lanes == 1:
            return _read(attr.buffer, _listed(attr.position), attr.guards, args)
        case "load":
            address, *more = attr.position
            place = f"{address} : {_lanes(node.lanes, more[0] if more else None)}"
            return _read(attr.buffer, place, attr.guards, args)
        case "gather":
            place = f"{attr.address} : {_lanes(node.lanes, attr.wanted)}"
            return _read(attr.buffer, place, attr.guards, args)
        case "lookup":
            return f"lookup({attr.buffer}[{attr.address} : {attr.size} bytes], {args[0]})"
        case "reduce":
            return f"{attr.kind}({args[0]} for {attr.axis.name} in 0..{attr.axis.extent})"
        case "terms":
            return f"{attr.kind}({args[0]} for {attr.name} in {attr.start}..{attr.end})"
        case "accumulate":
            return f"{attr.kind}_onto({_listed(args)})"
        case "cast":
            return f"{node.dtype}({args[0]})"
        case "cast_sat" | "bitcast" | "regroup":
            return f"{node.op}_{node.dtype}({args[0]})"
        case "lane":
            return f"{_operand(args[0])}.{attr}"
        case "call":
            return f"{attr.name}({_listed(args)})"
        case "stage":
            at = _listed(
                f"{name} = {index}" for name, index in zip(attr.parameters, attr.position, strict=True)
            )
            return _with_computed(f"stage {attr.name}({args[0]} at {at})", args)
        case "scan":
            count, order = len(attr.states), "down" if attr.reverse else "up"
            steps = zip(attr.states, args[count:], args[:count], strict=True)
            text = _listed(f"{state} = {step} from {first}" for state, step, first in steps)
            return f"scan({text} for {attr.axis.name} {order} to {attr.position}).{attr.component}"
        case "step":
            steps = zip(attr.states, args[len(attr.states) :], args, strict=False)
            text = _listed(f"{state} = {step} from {first}" for state, step, first in steps)
            return f"step({text} at {attr.time}).{attr.component}"
        case "running":
            return f"running_{attr.kind}({args[1]} from {args[0]} at {attr.time})"
        case "before":
            return str(attr.states[0])
        case "entry":
            return _read("table", _listed(attr.position), attr.guards, args)
        case "state":
            return str(attr.name)
        case "table":
            return f"table({args[1]} for {attr.name} = {args[0]})"
    if node.op in _INFIX:
        return f" {_INFIX[node.op]} ".join(map(_operand, args))
    return f"{node.op}({_listed(args if attr is None or node.op == 'reload' else [*args, attr])})"


def _read(buffer: str, place: str, guards: tuple[Poly, ...], args: list[str]) -> str:
    text = f"{buffer}[{place}]"
    if guards:
        text += f" if {' and '.join(f'{guard} >= 0' for guard in guards)} else {args[0]}"
    return _with_computed(text, args)


def _with_computed(text: str, args: list[str]) -> str:
    return re.sub(r"@(\d+)", lambda match: _operand(args[int(match[1])]), text)
