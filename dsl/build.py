"""Constructors of graph nodes. They simplify, but never change a bit of any result."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .dtypes import DType, boolean, f16
from .facts import Facts
from .graph import Access, Axis, Function, Names, Node, Reduction, walk
from .poly import Poly, poly
from .primitives import CONVERSIONS, MEANING, compute
from .spans import fits, span

_COMMUTATIVE = frozenset(("add", "mul", "min", "max", "and", "or", "xor", "eq", "add_sat", "doubling_high"))
_COMPARISONS = ("lt", "le", "eq")


def const(value: Any, dtype: DType) -> Node:
    with np.errstate(over="ignore"):
        return Node("const", dtype, attr=np.asarray(value).astype(dtype.numpy).tobytes())


TRUE, FALSE = const(True, boolean), const(False, boolean)


def index(value: Poly, dtype: DType) -> Node:
    return Node("index", dtype, attr=value) if value.symbols else const(np.int64(value.offset), dtype)


def test(condition: Poly) -> Node:
    if not condition.symbols:
        return TRUE if condition.offset >= 0 else FALSE
    return Node("test", boolean, attr=condition)


def load(access: Access, dtype: DType, fill: Node | None = None, *computed: Node) -> Node:
    guards = tuple(dict.fromkeys(guard for guard in access.guards if guard.symbols or guard.offset < 0))
    if fill is not None and any(not guard.symbols for guard in guards):
        return fill
    args = (fill if fill and guards else const(0, dtype), *computed) if guards or computed else ()
    return Node("load", dtype, args, access._replace(guards=guards))


def identity(kind: str, dtype: DType) -> Node:
    """The result of a reduction over nothing."""
    low, high = (-math.inf, math.inf) if dtype.is_float else (dtype.min, dtype.max)
    return const({"add": 0, "add_in_order": -0.0, "mul": 1, "min": high, "max": low}[kind], dtype)


def reduce(kind: str, axis: Axis, body: Node, names: Names | None = None) -> Node:
    if axis.extent == 1:
        return substitute(body, {axis.name: poly(0)}, names)
    if axis.extent == 0 or body is identity(kind, body.dtype):
        return identity(kind, body.dtype)
    return Node("reduce", body.dtype, (body,), Reduction(kind, axis))


def call(function: Function, *args: Node) -> Node:
    if all(arg.op == "const" for arg in args):
        return inline(function, args)
    return Node("call", function.body.dtype, args, function, max(arg.lanes for arg in args))


def inline(function: Function, args: Iterable[Node]) -> Node:
    given = dict(zip(function.parameters, args, strict=True))
    return rewrite([function.body], lambda node, args: given.get(node) or rebuild(node, args))[0]


def cast(value: Node, dtype: DType) -> Node:
    return make("cast", value, dtype=dtype)


def make(op: str, *args: Node, dtype: DType | None = None) -> Node:
    """A primitive operation. Its type is that of the last argument, unless it converts or compares."""
    dtype = dtype or (boolean if op in _COMPARISONS else args[-1].dtype)
    if all(arg.op == "const" for arg in args):
        return const(compute(op, dtype, *(arg.array for arg in args)), dtype)
    if op in _COMMUTATIVE and args[0].op == "const":
        args = args[::-1]
    if op in CONVERSIONS:
        simpler = _simpler_conversion(op, args[0], dtype)
    elif op == "select":
        simpler = _simpler_select(*args)
    elif args[0].dtype.is_float:
        simpler = _simpler_float(op, args)
    else:
        simpler = _simpler_integer(op, args, dtype)
    return simpler or Node(op, dtype, args, None, max(arg.lanes for arg in args))


def _simpler_conversion(op: str, value: Node, dtype: DType) -> Node | None:
    if value.dtype == dtype:
        return value
    if op == "cast_sat" and fits(value, dtype):
        return cast(value, dtype)
    if op == "bitcast" and value.op == "bitcast":
        return make(op, value.args[0], dtype=dtype)
    if op == "bitcast" and value.dtype.is_integer and dtype.is_integer:
        return cast(value, dtype)
    if value.op == "select" and all(choice.op == "const" for choice in value.args[1:]):
        return make("select", value.args[0], *(make(op, choice, dtype=dtype) for choice in value.args[1:]))
    if op == "bitcast" or value.op != "cast":
        return None
    source = value.args[0]
    if source.dtype == dtype == f16 and value.dtype.is_float:
        return source
    if source.dtype.is_integer and value.dtype.is_integer:
        truncates_anyway = op == "cast" and dtype.is_integer and dtype.bits <= value.dtype.bits
        if truncates_anyway or fits(source, value.dtype):
            return make(op, source, dtype=dtype)
    return None


def _simpler_select(condition: Node, chosen: Node, other: Node) -> Node | None:
    if condition is TRUE or chosen is other:
        return chosen
    if condition is FALSE:
        return other
    return make("select", condition.args[0], other, chosen) if condition.op == "not" else None


def _simpler_float(op: str, args: tuple[Node, ...]) -> Node | None:
    first, last = args[0], args[-1].value
    if (op, last) in (("mul", 1), ("div", 1), ("max", -math.inf), ("min", math.inf)):
        return first
    if op == "fma" and 1 in (first.value, args[1].value):
        return make("add", args[1] if first.value == 1 else first, args[2])
    if op == "mul" and last == -1:
        return make("neg", first)
    return first.args[0] if op == first.op == "neg" else None


def _simpler_integer(op: str, args: tuple[Node, ...], dtype: DType) -> Node | None:
    first, last = args[0], args[-1]
    number, all_ones = last.value, -1 if dtype.kind == "int" else dtype.max
    if number == 0 and op in ("add", "sub", "or", "xor", "shl", "shr", "shr_round", "add_sat", "sub_sat"):
        return first
    if (op, number) in (("mul", 1), ("div", 1), ("and", all_ones)):
        return first
    if (op, number) in (("mul", 0), ("and", 0), ("doubling_high", 0), ("or", all_ones)):
        return last
    if op == first.op and op in ("not", "neg"):
        return first.args[0]
    if op == "xor" and dtype == boolean and first.op == "not":
        return make("not", make("xor", first.args[0], last))
    if first is last and op in ("and", "or", "min", "max"):
        return first
    if first is last and op in ("xor", "sub", *_COMPARISONS):
        return const(op in ("le", "eq"), dtype)
    if op not in ("min", "max", "lt", "le", "and", "add_sat", "sub_sat"):
        return None
    (low, high), (other_low, other_high) = span(first), span(last)
    if op in ("min", "max") and (high <= other_low or other_high <= low):
        return first if (high <= other_low) == (op == "min") else last
    if op == "and" and number is not None and number & (number + 1) == 0 and low >= 0 and high <= number:
        return first
    if op in ("lt", "le"):
        strict = op == "lt"
        return TRUE if high + strict <= other_low else FALSE if low + strict > other_high else None
    if op == "add_sat" and dtype.min <= low + other_low and high + other_high <= dtype.max:
        return make("add", *args)
    if op == "sub_sat" and dtype.min <= low - other_high and high - other_low <= dtype.max:
        return make("sub", *args)
    return None


def rebuild(
    node: Node, args: tuple[Node, ...], move: Callable[[Poly], Poly] | None = None, names: Names | None = None
) -> Node:
    """`node` with other arguments, and with `move` applied to each polynomial that it holds."""
    if move:
        match node.op:
            case "index":
                return index(move(node.attr), node.dtype)
            case "test":
                return test(move(node.attr))
            case "load":
                buffer, position, guards = node.attr
                moved = Access(buffer, tuple(map(move, position)), tuple(map(move, guards)))
                return load(moved, node.dtype, *args)
            case "reduce":
                kind, axis = node.attr
                return reduce(kind, Axis(axis.name, move(axis.extent)), args[0], names)
        if hasattr(node.attr, "moved"):
            return Node(node.op, node.dtype, args, node.attr.moved(move), node.lanes)
    if args == node.args:
        return node
    if node.op in MEANING or node.op in CONVERSIONS:
        return make(node.op, *args, dtype=node.dtype)
    if node.op == "call":
        return call(node.attr, *args)
    if node.op == "reduce":
        return reduce(node.attr.kind, node.attr.axis, args[0], names)
    return Node(node.op, node.dtype, args, node.attr, node.lanes)


Rule = Callable[[Node, tuple[Node, ...]], Node]


def rewrite(roots: Iterable[Node], rule: Rule, names: Names | None = None) -> list[Node]:
    """Replace each node, bottom up, by rule(node, its new arguments). Names follow their nodes."""
    roots = list(roots)
    done: dict[Node, Node] = {}
    for node in walk(roots):
        done[node] = rule(node, tuple(done[arg] for arg in node.args))
        if names and node in names:
            names.setdefault(done[node], names[node])
    return [done[root] for root in roots]


def substitute(root: Node, values: Mapping[str, Poly], names: Names | None = None) -> Node:
    """Put polynomials in the place of free index symbols."""
    return substitute_all([root], values, names)[0]


def substitute_all(
    roots: Iterable[Node], values: Mapping[str, Poly], names: Names | None = None
) -> list[Node]:
    roots = list(roots)
    done: dict[Node, Node] = {}

    def depends(node: Node) -> bool:
        return not node.free.isdisjoint(values)

    def binds(node: Node) -> bool:
        return node.op == "reduce" and node.attr.axis.name in values

    def arriving(node: Node) -> set[str]:
        return {symbol for name in node.free.intersection(values) for symbol in values[name].symbols}

    for node in walk(roots, depends):
        args = tuple(done.get(arg, arg) for arg in node.args)
        if binds(node):
            outer = {name: value for name, value in values.items() if name != node.attr.axis.name}
            args = (substitute(node.args[0], outer, names),)
        if node.op == "reduce" and node.attr.axis.name in arriving(node):
            done[node] = substitute(_over_new_axis(node, arriving(node), names), values, names)
        else:
            done[node] = rebuild(node, args, lambda value: value.substitute(values), names)
        if names and node in names:
            names.setdefault(done[node], names[node])
    return [done.get(root, root) for root in roots]


def _over_new_axis(reduction: Node, taken: set[str], names: Names | None) -> Node:
    """The same reduction, with an axis that cannot be mistaken for one of the `taken` symbols."""
    (kind, (name, extent)), (body,) = reduction.attr, reduction.args
    stem = name.partition("'")[0]
    candidates = (f"{stem}{number}'" for number in itertools.count(2))
    new = next(each for each in candidates if each not in taken and each not in body.free)
    return reduce(kind, Axis(new, extent), substitute(body, {name: poly(new)}, names), names)


def resolve(root: Node, facts: Facts, names: Names | None = None) -> Node:
    """Drop the tests, guards and border modes whose outcome the facts decide."""
    return _resolver(facts, names)(root)


def resolve_all(roots: Iterable[Node], facts: Facts, names: Names | None = None) -> list[Node]:
    return [*map(_resolver(facts, names), roots)]


def _resolver(
    facts: Facts, names: Names | None, outer: tuple[str, Callable[[Node], Node]] | None = None
) -> Callable[[Node], Node]:
    """In a reduction, `outer` has its axis, and what resolves the values that do not depend on it."""
    done: dict[Node, Node] = {}

    def visit(node: Node) -> Node:
        if node not in done:
            for inner in walk([node], is_next):
                settle(inner)
        return done[node] if node in done else settle(node)

    def is_next(node: Node) -> bool:
        return node not in done and node.op != "reduce" and not (outer and outer[0] not in node.free)

    def settle(node: Node) -> Node:
        if outer and outer[0] not in node.free:
            return outer[1](node)
        if node.op == "reduce":
            kind, (name, extent) = node.attr
            body = _resolver(facts.bounding(name, 0, extent - 1), names, (name, visit))(node.args[0])
            result = reduce(kind, Axis(name, facts.simplify(extent)), body, names)
        elif node.op == "test":
            result = test(_decided(node.attr, facts))
        elif node.op == "load":
            args = [visit(arg) for arg in node.args]
            result = _resolved_load(node, args, facts)
            if result.op == "load" and (narrower := facts.for_load(result.free)) is not facts:
                result = _resolved_load(node, args, narrower)
        else:
            result = rebuild(node, tuple([visit(arg) for arg in node.args]), facts.simplify)
        if names and node in names:
            names.setdefault(result, names[node])
        return done.setdefault(node, result)

    return visit


def _decided(condition: Poly, facts: Facts) -> Poly:
    condition = facts.simplify(condition)
    outcome = facts.decide(condition)
    return condition if outcome is None else poly(0 if outcome else -1)


def _resolved_load(node: Node, args: list[Node], facts: Facts) -> Node:
    buffer, position, guards = node.attr
    decided = tuple(_decided(guard, facts) for guard in guards)
    return load(Access(buffer, tuple(map(facts.simplify, position)), decided), node.dtype, *args)
