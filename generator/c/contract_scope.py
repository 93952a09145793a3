"""The body of a C function that finds a trace's buffers, symbols and scalars in an acl_gen_call."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from acl_gen.dsl.graph import Node
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.trace import Buffer, Trace

from ..lower.packed import Packed
from ..lower.phases import Phases, runs_if
from .contract_params import Params
from .indices import bracketed
from .names import Namer
from .routine import Argument, Routine
from .scalar import ScalarC
from .wrapping import listed


class CallLayout(Protocol):
    """Where an acl_gen_call keeps what: the part of a `Contract` that a function's body needs."""

    @property
    def name(self) -> str: ...
    @property
    def trace(self) -> Trace: ...
    @property
    def params(self) -> Params: ...
    @property
    def operands(self) -> Sequence[Buffer]: ...
    @property
    def axes(self) -> Sequence[str]: ...
    @property
    def packed(self) -> Sequence[Packed]: ...
    @property
    def phases(self) -> Phases: ...

    @property
    def dialect(self) -> ScalarC: ...


class Callee(NamedTuple):
    """What a routine computes, and the packed arrays that it reads or fills."""

    trace: Trace
    packed: Sequence[Packed]


def string(text: str) -> str:
    """A C string literal, in UTF-8. Octal escapes cannot run into what follows, nor form a trigraph."""
    plain = {byte: chr(byte) for byte in range(32, 127)} | {ord(c): f"\\{c}" for c in '"\\?'}
    return '"' + "".join(plain.get(byte, f"\\{byte:03o}") for byte in text.encode(errors="replace")) + '"'


class Scope:
    """Each method gives a C expression, and declares the variables that it needs."""

    def __init__(self, contract: CallLayout) -> None:
        self._contract, self._dialect = contract, contract.dialect
        self._names = Namer(["call", "params", f"{contract.name}_loops", f"{contract.name}_params"])
        self._declarations: dict[str, str] = {}
        self._statements: list[str] = []

    def _declared(self, key: str, ctype: str, value: str) -> str:
        name = self._names[key]
        self._declarations.setdefault(name, f"const {ctype}{name} = {value};")
        return name

    def _position(self, operand: str) -> int:
        return [buffer.name for buffer in self._contract.operands].index(operand)

    def view(self, operand: str) -> str:
        """A pointer to an operand's acl_gen_view."""
        return self._declared(operand, "acl_gen_view *", f"&call->views[{self._position(operand)}]")

    def params(self) -> str:
        """A pointer to the struct of parameters."""
        self._declarations.setdefault("params", f"const {self._contract.name}_params *params = call->params;")
        return "params"

    def lookup(self, symbol: str) -> str:
        """Where the call keeps a symbol or a scalar. Strides are not known yet in the kernel's rules."""
        contract = self._contract
        kind, owner, path, _ = contract.trace.sources[symbol]
        if kind == "parameter":
            return f"{self.params()}->{contract.params.places[symbol]}"
        buffer = contract.trace.buffers[owner]
        if kind == "extent":
            return f"call->extents[{contract.axes.index(buffer.axes[path[0]])}]"
        if buffer.scales_of:
            return f"{self.view(buffer.scales_of)}->scales_stride"
        if kind == "stride":
            return f"{self.view(owner)}->strides[{len(buffer.axes) + path[0]}]"
        if kind in ("scale", "zero_point"):
            cast = f"({self._dialect.ctype(buffer.dtype.storage)})" if kind == "zero_point" else ""
            return f"{cast}{self.view(owner)}->{kind}"
        return f"acl_gen_valid(call, {self._position(owner)}, {path[0]}).{kind.removeprefix('valid_')}"

    def symbol(self, symbol: str) -> str:
        """A variable with the value of a symbol or a scalar."""
        dtype = self._contract.trace.sources[symbol].dtype
        return self._declared(
            symbol,
            f"{self._dialect.ctype(dtype) if dtype else self._dialect.index_type} ",
            self.lookup(symbol),
        )

    def index(self, value: Poly) -> str:
        return self._dialect.index_text(self.symbol).value(value)

    def value(self, node: Node) -> str:
        return self.lookup(node.attr) if node.op == "scalar" else self._dialect.expression(node, self.symbol)

    def argument(self, argument: Argument, callee: Callee) -> str:
        """What to pass to a routine on the host."""
        contract, key = self._contract, argument.key
        if argument.kind in ("buffer", "packed") and (number := self.packed_number(key, callee)) is not None:
            return f"acl_gen_packed(call, {number})"
        if argument.kind == "buffer" and (number := self.scratch_number(key)) is not None:
            return f"acl_gen_scratch(call, {number})"
        if argument.kind in ("buffer", "packed"):
            scaled = contract.trace.buffers[key].scales_of
            return f"{self.view(scaled)}->scales" if scaled else f"{self.view(key)}->data"
        if argument.kind in ("start", "end"):
            return self.bound(key, argument.kind, callee.trace)
        if argument.node:
            return self.value(argument.node)
        kind, axis, _, _ = callee.trace.sources[key]
        if kind in ("before", "after"):
            at = contract.axes.index(axis)
            return (
                f"call->window[{at}].start"
                if kind == "before"
                else f"call->extents[{at}] - call->window[{at}].end"
            )
        return self.symbol(key) if kind == "extent" else self.lookup(key)

    def packed_number(self, name: str, callee: Callee) -> int | None:
        """The place among the call's packed arrays of the one that a routine knows by this name."""
        own = (array for array in callee.packed if array.name == name)
        return next((self._contract.packed.index(array) for array in own), None)

    def scratch_number(self, name: str) -> int | None:
        return next((at for at, each in enumerate(self._contract.phases.scratch) if each.name == name), None)

    def bound(self, axis: str, side: str, phase: Trace) -> str:
        """The "start" or the "end" of a phase's range of an axis."""
        if axis in self._contract.phases.cut:
            return f"call->window[{self._contract.axes.index(axis)}].{side}"
        return "0" if side == "start" else self.index(dict(phase.axes)[axis])

    @contextmanager
    def running(self, phase: Trace) -> Iterator[None]:
        """What is added meanwhile is skipped where the phase has nothing to do."""
        kernel = self._contract.trace
        certain = [extent - 1 for name, extent in kernel.axes if name not in kernel.optional_axes()]
        conditions = [each for each in runs_if(phase) if each not in certain]
        is_alone, start = len(self._contract.phases.traces) == 1, len(self._statements)
        yield
        if conditions or not is_alone:
            text = self._dialect.index_text(self.symbol)
            head = f"if ({' && '.join(map(text.condition, conditions))}) {{" if conditions else "{"
            self._statements[start:] = [head, *(f"  {line}" for line in self._statements[start:]), "}"]

    def add(self, statement: str) -> None:
        self._statements.append(statement)

    def refuse_unless(self, condition: str, reason: str) -> None:
        self._statements += [f"if (!{bracketed(condition)})", f"  return acl_gen_refuse({string(reason)});"]

    def call(self, routine: Routine, callee: Callee) -> None:
        if routine.struct:
            fields = [
                f"    .{argument.name} = {self.argument(argument, callee)}," for argument in routine.arguments
            ]
            self._statements += [f"{routine.name}(&(const {routine.struct}){{", *fields, "});"]
            return
        passed = (self.argument(argument, callee) for argument in routine.arguments)
        *lines, last = listed(passed, f"{routine.name}(", "    ", margin=4)
        self._statements += [*lines, f"{last});"]

    def function(self, name: str, mutable: bool = False, optional: bool = False) -> str:
        """The whole function. One that is `optional` is empty if it has no statement."""
        lines = [*self._declarations.values(), *self._statements]
        if not self._declarations and not any(re.search(r"\bcall(,|->)", line) for line in lines):
            lines.insert(0, "(void)call;")
        head = f"static acl_gen_status {name}({'' if mutable else 'const '}acl_gen_call *call) {{"
        return (
            "\n  ".join([head, *lines, "return acl_gen_ok();"]) + "\n}"
            if self._statements or not optional
            else ""
        )
