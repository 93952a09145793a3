"""Selects C99 for scalar nodes. The back ends extend it to vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from acl_gen.dsl.dtypes import DType, boolean, f16, f32, plain, s64, u16
from acl_gen.dsl.graph import Names, Node, walk
from acl_gen.dsl.poly import Poly
from acl_gen.dsl.spans import span, wraps
from acl_gen.dsl.trace import Buffer

from ..lower.expansions import expanded
from ..lower.ir.statements import LaneStore
from ..lower.recursion import Recursion
from .code import Line, call, code, element, holds, number, pointer
from .dialect import Dialect
from .inline_functions import call_function
from .names import Namer
from .printer import Printer
from .render import render
from .tables import table_definition

_THREE_DIGITS = 0xFFF  # a number that ends in 000 or fff reads better in hexadecimal
OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "quotient": "/", "and": "&", "or": "|", "xor": "^",
    "shl": "<<", "shr": ">>", "lt": "<", "le": "<=", "eq": "==",
}  # fmt: skip
LIBM = {"round_away": "round", "abs": "fabs"} | {
    op: op for op in ("fma", "sqrt", "floor", "ceil", "trunc", "rint")
}
HINTS = {
    "add": "sum", "sub": "difference", "mul": "product", "div": "quotient", "fma": "sum", "neg": "negated",
    "min": "limited", "max": "raised", "select": "chosen", "lt": "below", "le": "within", "eq": "equal",
    "shl": "shifted", "shr": "shifted", "shr_round": "shifted", "doubling_high": "scaled", "abs": "magnitude",
    "cast": "converted", "cast_sat": "narrowed", "join": "joined", "add_sat": "sum", "sub_sat": "difference",
    "absolute_difference": "distance", "halving_add": "mean", "rounding_halving_add": "mean",
}  # fmt: skip
_TRANSPARENT = (
    "neg",
    "select",
    "splat",
    "lane",
    "vector",
    "shuffle",
)  # they pass a value on, or its negative


class ScalarC(Dialect):
    """Portable C99. Its text needs <math.h>, <stddef.h>, <stdint.h> and <string.h>."""

    address_space = ""
    table_qualifier = "static const"

    def __init__(self, buffers: Mapping[str, Buffer] | None = None, names: Names | None = None) -> None:
        super().__init__(buffers, names)
        self.recursion = Recursion()

    def ctype(self, dtype: DType) -> str:
        """f16 is kept as its bits."""
        if dtype.is_float:
            return {16: "uint16_t", 32: "float", 64: "double"}[dtype.bits]
        return "int" if dtype == boolean else f"{dtype.kind}{dtype.bits}_t"

    def pointer_type(self, buffer: str) -> str:
        declared = self.buffers[buffer]
        qualifiers = self.address_space + ("const " if declared.role == "input" else "")
        return f"{qualifiers}{self.ctype(declared.dtype.storage)} *"

    def define_tables(self, used: Collection[str]) -> None:
        for name, buffer in self.buffers.items():
            if buffer.data is not None and name in used:
                declared = f"{self.table_qualifier} {self.ctype(buffer.dtype)}"
                self.helpers[name] = table_definition(buffer, declared, self.literal)

    def parts(self, node: Node) -> list[Node]:
        return [self.scalar(node)]

    def part_type(self, node: Node) -> str:
        return self.ctype(node.dtype)

    def store(self, store: LaneStore) -> list[Line]:
        (value,) = store.values
        target = element(store.buffer, store.address, *map(self.scalar, store.computed))
        return [Line("{0} = {1};", (target, self.scalar(value)))]

    def scalar(self, node: Node) -> Node:
        return self.recursion.call(self._named_scalar, node, key=node)

    def _named_scalar(self, node: Node) -> Node:
        selected = self.select(node)
        if node in self.names:
            self.names.setdefault(selected, self.names[node])
        return selected

    def select(self, node: Node) -> Node:
        ctype = self.ctype(node.dtype)
        match node.op:
            case "const":
                return self.literal(node)
            case "scalar" | "variable":
                return node
            case "index":
                exact = node.dtype == s64 and self.index_type == "ptrdiff_t" and self.has_long_indices
                return number(node.attr) if exact else self.converted(number(node.attr), node.dtype)
            case "test":
                return holds(node.attr)
            case "load":
                return self.guarded(node, self.read(node), self.scalar, ctype)
            case "call":
                return call_function(self, node.attr, [*map(self.scalar, self.arguments(node))], lanes=1)
            case "select":
                return code(
                    "{0} ? {1} : {2}", ctype, *map(self.scalar, node.args), form="infix", hint="chosen"
                )
            case "keep":
                return call(
                    self.helper("keep", f"rounded_{node.dtype}", ctype), ctype, self.scalar(node.args[0])
                )
        if node.args[0].dtype == boolean:
            return self._logical(node)
        return self.operation(node) or self.lacking(node)

    def lacking(self, node: Node) -> Node:
        """An operation that C has no operator for."""
        if node.op in LIBM and node.dtype.is_float:
            function = LIBM[node.op] + ("f" if node.dtype == f32 else "")
            return call(
                function,
                self.ctype(node.dtype),
                *map(self.scalar, node.args),
                hint=HINTS.get(node.op, "value"),
            )
        return self.scalar(expanded(node))

    def literal(self, node: Node) -> Node:
        dtype, value, ctype = node.dtype, node.value, self.ctype(node.dtype)
        if dtype == f16:
            return code(f"0x{int(node.array.view(np.uint16)):04x}", ctype, form="free")
        if dtype.is_float and not math.isfinite(value):
            bits = plain("uint", dtype.bits)
            return self.scalar(Node("bitcast", dtype, (Node("const", bits, attr=node.attr),)))
        if dtype.is_float:
            text = str(node.array[()]) + ("f" if dtype == f32 else "")
        elif value == dtype.min and dtype.bits >= 32 and value:
            text = self.lowest(dtype)
        else:
            magnitude = abs(int(value))
            ends_evenly = magnitude & _THREE_DIGITS in (0, _THREE_DIGITS)
            masklike = magnitude > _THREE_DIGITS + 1 and (dtype.kind == "uint" or ends_evenly)
            text = (f"{int(value):#x}" if masklike else str(int(value))) + self.literal_suffix(dtype)
        return code(text, ctype, form="free")

    def lowest(self, dtype: DType) -> str:
        return f"INT{dtype.bits}_MIN"

    def literal_suffix(self, dtype: DType) -> str:
        return ("u" if dtype.kind == "uint" and dtype.bits >= 32 else "") + ("ll" if dtype.bits == 64 else "")

    def converted(self, value: Node, dtype: DType) -> Node:
        return code(f"({self.ctype(dtype)}){{0}}", self.ctype(dtype), value, form="prefix", hint="converted")

    def read(self, load: Node) -> Node:
        buffer, (address, *inside), _ = load.attr
        computed, ctype = [self.scalar(arg) for arg in load.args[1:]], self.ctype(load.dtype)
        if load.dtype.bits == self.buffers[buffer].dtype.bits:
            return code("{0}", ctype, element(buffer, address, *computed), hint=buffer)
        if inside:
            ragged = self.helper("ragged", f"load_ragged_{load.dtype}", ctype)
            bounds = map(number, inside)
            return call(ragged, ctype, pointer(buffer, address), *bounds, *computed, hint=buffer)
        word = self.helper("word", f"load_word_{load.dtype}", ctype)
        return call(word, ctype, pointer(buffer, address, *computed), hint=buffer)

    def guarded(self, load: Node, read: Node, fill: Callable[[Node], Node], ctype: str) -> Node:
        """One expression, so that the read cannot be hoisted from under its guards."""
        if not load.attr.guards:
            return read
        tests = [holds(guard, *map(self.scalar, load.args[1:])) for guard in load.attr.guards]
        inside = code(
            " && ".join(f"{{{at}}}" for at in range(len(tests))), "int", *tests, form="infix", hint="inside"
        )
        template, leaves = _flattened(read, 2)
        return code(
            f"{{0}} ? {template} : {{1}}",
            ctype,
            inside,
            fill(load.args[0]),
            *leaves,
            form="infix",
            hint=load.attr.buffer,
        )

    def _logical(self, node: Node) -> Node:
        if node.op == "not":
            return code("!{0}", "int", self.scalar(node.args[0]), form="prefix", hint="unless")
        terms = list(node.args if node.op == "xor" else _chain(node, node.op))
        tests = [term.attr for term in terms if term.op == "test"] if node.op == "and" else []
        args = []
        for term in terms:
            if term.op != "test" or -term.attr not in tests:
                args.append(self.scalar(term))
            elif tests.index(term.attr) < tests.index(-term.attr):
                left = Poly({atoms: n for atoms, n in term.attr.terms.items() if n > 0})
                sides = sorted((left, left - term.attr), key=lambda side: not side.symbols)
                args.append(code("{0} == {1}", "int", *map(number, sides), form="free", hint="test"))
        symbol = {"and": " && ", "or": " || ", "xor": " != "}[node.op]
        template = symbol.join(f"{{{at}}}" for at in range(len(args)))
        return code(template, "int", *args, form="infix", hint="condition") if len(args) > 1 else args[0]

    def operation(self, node: Node) -> Node | None:
        """The node with C's own operators, if they can say it."""
        op, dtype, source, ctype = node.op, node.dtype, node.args[0].dtype, self.ctype(node.dtype)
        if op == "bitcast":
            value = self.scalar(node.args[0])
            if f16 in (dtype, source):
                return value if u16 in (dtype, source) else self.converted(value, dtype)
            name = self.helper("bits", f"bits_as_{dtype}_from_{source}", ctype, source=self.ctype(source))
            return call(name, ctype, value, hint="bits")
        if op == "truncate" or (
            op == "cast" and f16 not in (dtype, source) and (dtype.is_float or source.is_integer)
        ):
            return self.converted(self.scalar(node.args[0]), dtype)
        if (op not in OPERATORS and op not in ("neg", "not")) or (op == "div" and dtype.is_integer):
            return None
        args = [self.scalar(arg) for arg in self.arguments(node)]
        unary = op in ("neg", "not")
        template = f"{'-' if op == 'neg' else '~'}{{0}}" if unary else f"{{0}} {OPERATORS[op]} {{1}}"
        # Signed overflow is undefined in C, so what may wrap is computed unsigned.
        wrapping = op in ("add", "sub", "mul", "neg", "shl") and dtype.is_integer
        wrapping = wrapping and (wraps(node) or (op == "shl" and span(node.args[0])[0] < 0))
        unsigned = plain("uint", max(source.bits, 32))
        if wrapping and source != unsigned and (source.bits >= 32 or op in ("mul", "shl")):
            args = [self.converted(arg, unsigned) for arg in args]
        result = code(
            template, ctype, *args, form="prefix" if unary else "infix", hint=HINTS.get(op, "value")
        )
        if (wrapping and source != unsigned) or (op == "not" and dtype.bits < 32):
            return self.converted(code(template, self.ctype(unsigned), *args, form=result.attr.form), dtype)
        return result

    def arguments(self, node: Node) -> list[Node]:
        """The node's arguments, with each product that must stay rounded marked so."""
        added = [node.op in ("add", "sub")] * len(node.args)
        if node.op == "call":
            sums = [
                inner
                for inner in walk([node.attr.body])
                if inner.op in ("add", "sub", "call", "neg", "select")
            ]
            added = [any(parameter in inner.args for inner in sums) for parameter in node.attr.parameters]
        return [
            Node("keep", arg.dtype, (arg,), None, arg.lanes) if is_added and _may_be_product(arg) else arg
            for arg, is_added in zip(node.args, added, strict=True)
        ]

    def helper(self, kind: str, name: str, result: str, **values: str) -> str:
        if name not in self.helpers:
            text = render("project/scalar_helper.c.j2", kind=kind, name=name, result=result, **values)
            self.helpers[name] = text.strip()
        return name

    def expression(self, node: Node, spell: Callable[[str], str]) -> str:
        """A node without loads as one C expression. `spell` gives the C for each symbol and scalar."""
        return Printer(self, Namer(), spell).expression(self.scalar(node))


def _chain(node: Node, op: str) -> list[Node]:
    """The operands of nested uses of one operation, each once, from left to right."""
    terms, seen, stack = [], set(), [node]
    while stack:
        if (top := stack.pop()) not in seen:
            seen.add(top)
            if top.op == op:
                stack += top.args[::-1]
            else:
                terms.append(top)
    return terms


def _flattened(read: Node, first: int) -> tuple[str, list[Node]]:
    """One template for all the code of a read, and the addresses and counts that it takes."""
    if read.op != "code" or not any(n.op in ("pointer", "element") for n in walk([read])):
        return f"{{{first}}}", [read]
    texts, leaves = [], list[Node]()
    for arg in read.args:
        text, more = _flattened(arg, first + len(leaves))
        texts.append(text)
        leaves += more
    return read.attr.template.format(*texts), leaves


def _may_be_product(node: Node) -> bool:
    """Whether a C compiler may see a product of floats in a value, and fuse it with an addition."""
    seen, pending = {node}, [node]
    while pending:
        value = pending.pop()
        # A compiler turns a division by a power of two into a product.
        if value.dtype.is_float and (value.op == "mul" or (value.op == "div" and not value.args[1].free)):
            return True
        if value.dtype.is_float and (value.op in _TRANSPARENT or value.op == "call"):
            inner = [value.attr.body] if value.op == "call" else value.args
            pending += [each for each in inner if each not in seen]
            seen.update(inner)
    return False
