"""Gives the terms of every sum one form, with all that the sum does not change outside it.

    sum(a * w + 3 * w)           =>    sum((a - -3) * w)
    sum(a * w) - 3 * sum(w)      =>    sum((a - 3) * w)
    sum((4 - a) * w * gain)      =>    -sum((a - 4) * w) * gain
    sum(a * w * 0.5)             =>    sum(a * w) * 0.5

Integer terms are multiplied out and factored again, as a product of two values less their zero points.
"""

from __future__ import annotations

from functools import reduce

from acl_gen.dsl import build
from acl_gen.dsl.build import make
from acl_gen.dsl.dtypes import DType, f32
from acl_gen.dsl.facts import Facts
from acl_gen.dsl.graph import Axis, Node, find
from acl_gen.dsl.poly import ZERO, Poly, poly
from acl_gen.dsl.spans import wraps
from acl_gen.dsl.trace import Trace

from ..addresses import loads
from .linear import wrapped

_MAX_DEPTH = 12  # of the arithmetic that is multiplied out
_MAX_TERMS = 16
_RING = ("add", "sub", "mul", "neg", "shl")


def factor_sums(trace: Trace) -> Trace:
    facts = trace.facts()

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op in ("add", "sub") and node.dtype.is_integer:
            return _as_one_product(node) or node
        if node.op != "reduce" or node.attr.kind != "add" or node.attr.axis.name not in node.args[0].free:
            return node
        if node.dtype.is_integer:
            return _integer_sum(node.attr.axis, node.args[0])
        return node if trace.keeps_factors else _float_sum(node, facts)

    return trace.rewritten(rule)


def _factors(term: Node, name: str, depth: int = 0) -> list[Node]:
    """Those of a product. A square stays whole, since what scales it may be there to keep it in range."""
    if term.op == "mul" and name in term.free and term.args[0] is not term.args[1] and depth < _MAX_DEPTH:
        return [factor for arg in term.args for factor in _factors(arg, name, depth + 1)]
    if term.op == "neg" and name in term.free and depth < _MAX_DEPTH:
        return [*_factors(term.args[0], name, depth + 1), _minus_one(term.dtype)]
    return [term]


def _minus_one(dtype: DType) -> Node:
    return build.const(-1, dtype) if dtype.is_float else wrapped(-1, dtype)


def _product(factors: list[Node]) -> Node:
    return reduce(lambda a, b: make("mul", a, b), factors)


def _float_sum(total: Node, facts: Facts) -> Node:
    (term,), axis, dtype = total.args, total.attr.axis, total.dtype

    def may_leave(factor: Node) -> bool:
        """One that comes from another reduction scales the terms into range, as in a normalization."""
        return axis.name not in factor.free and not find([factor], "reduce")

    divisor = None
    if term.op == "div" and may_leave(term.args[1]):
        term, divisor = term.args
    factors = _factors(term, axis.name)
    outside = [factor for factor in factors if may_leave(factor)]
    if not outside and not divisor:
        return total
    result = build.reduce("add", axis, _product([factor for factor in factors if not may_leave(factor)]))
    scale, zero = _product([*outside, build.const(1, dtype)]), build.const(0, dtype)
    is_positive = all(0 < (each.value or 0) < float("inf") for each in filter(None, (scale, divisor)))
    if is_positive:
        return make("div", make("mul", result, scale), divisor or build.const(1, dtype))
    # A sum is never -0, and is 0 over nothing whatever its factor.
    if divisor or dtype != f32:
        result = make("add", make("div", make("mul", result, scale), divisor or build.const(1, dtype)), zero)
    else:
        result = make("fma", result, scale, zero)
    return (
        result if facts.holds(axis.extent - 1) else make("select", build.test(axis.extent - 1), result, zero)
    )


def _weighted_sums(node: Node, weight: Node, depth: int = 0) -> list[tuple[Node, Node]]:
    """The parts of an integer value with their factors, split as far as there are reductions in them."""
    if node.op in ("add", "sub", "neg", "mul") and depth < _MAX_DEPTH and find([node], "reduce"):
        first, last = node.args[0], node.args[-1]
        if node.op != "mul":
            before = [] if node.op == "neg" else _weighted_sums(first, weight, depth + 1)
            return before + _weighted_sums(
                last, weight if node.op == "add" else make("neg", weight), depth + 1
            )
        for total, factor in ((first, last), (last, first)):
            if not find([factor], "reduce"):
                return _weighted_sums(total, make("mul", weight, factor), depth + 1)
    return [(node, weight)]


def _as_one_product(node: Node) -> Node | None:
    """Sums over one range as one, if their terms are a product multiplied out."""
    parts = _weighted_sums(node, build.const(1, node.dtype))
    sums = [(total, weight) for total, weight in parts if total.op == "reduce" and total.attr.kind == "add"]
    if len(sums) < 2 or len({total.attr.axis.extent for total, _ in sums}) > 1:
        return None
    axis = sums[0][0].attr.axis
    if any(axis.name in each.free for pair in sums for each in pair):
        return None
    terms = [
        make("mul", build.substitute(total.args[0], {total.attr.axis.name: poly(axis.name)}), weight)
        for total, weight in sums
    ]
    term = reduce(lambda a, b: make("add", a, b), terms)
    merged = _integer_sum(axis, _as_one_product(term) or term)
    innermost, *outer = find([merged], "reduce") or [merged]
    is_one_nest = all(total.args[0].op == "reduce" for total in outer)
    if innermost.op != "reduce" or innermost.args[0].op != "mul" or not is_one_nest:
        return None
    others = [make("mul", *part) for part in parts if part not in sums]
    return reduce(lambda a, b: make("add", a, b), others, merged)


def _integer_sum(axis: Axis, term: Node) -> Node:
    factors = _factors(term, axis.name)
    outside = [factor for factor in factors if axis.name not in factor.free]
    inside = [factor for factor in factors if axis.name in factor.free]
    term = _product(inside) if inside else build.const(1, term.dtype)  # merged sums can cancel
    return _product([_Expansion(axis, term.dtype).total(term), *outside])


class _Expansion:
    """Terms as polynomials, whose symbols stand for the values that are no sums or products."""

    def __init__(self, axis: Axis, dtype: DType) -> None:
        self._axis, self._dtype = axis, dtype
        self._symbols: dict[Node, str] = {}
        self._values: dict[str, Node] = {}

    def total(self, term: Node) -> Node:
        is_square = term.op == "mul" and term.args[0] is term.args[1]
        expanded = None if is_square else self._polynomial(term, 0)
        if expanded is None or len(expanded.terms) > _MAX_TERMS:
            return build.reduce("add", self._axis, term)
        parts: list[tuple[Node, int]] = []
        for atoms, number in list(expanded.terms.items()):
            if len(atoms) == 2 and all(map(self._varies, atoms)) and atoms[0] != atoms[1]:
                first, second = (self._centred(expanded, *pair, number) for pair in (atoms, atoms[::-1]))
                expanded -= first * second * number
                parts.append((make("mul", self._factor(first), self._factor(second)), number))
        steady = Poly({atoms: n for atoms, n in expanded.terms.items() if not any(map(self._varies, atoms))})
        if any(load.attr.guards for load in loads([term])):
            steady = ZERO  # terms in a border may add nothing just as they are
        parts += [(self._monomial(atoms), number) for atoms, number in (expanded - steady).terms.items()]
        return make(
            "add",
            self._summed(parts),
            make("mul", build.index(self._axis.extent, self._dtype), self._value(steady)),
        )

    def _summed(self, parts: list[tuple[Node, int]]) -> Node:
        if len(parts) == 1:
            return make(
                "mul", build.reduce("add", self._axis, parts[0][0]), wrapped(parts[0][1], self._dtype)
            )
        return build.reduce("add", self._axis, self._weighted(parts))

    def _weighted(self, parts: list[tuple[Node, int]]) -> Node:
        total = build.const(0, self._dtype)
        for value, number in sorted(parts, key=lambda part: (part[1] < 0, part[0].op == "const")):
            total = make(
                "sub" if number < 0 else "add", total, make("mul", value, wrapped(abs(number), self._dtype))
            )
        return total

    def _varies(self, atom: str) -> bool:
        return self._axis.name in self._values[atom].free

    def _centred(self, expanded: Poly, own: str, other: str, number: int) -> Poly:
        """The factor `own` of a product, with what the terms in `other` alone say is added to it."""
        alone = {
            atoms: n
            for atoms, n in expanded.split(other)[0].terms.items()
            if not any(map(self._varies, atoms))
        }
        if any(n % number for n in alone.values()):
            return poly(own)
        return poly(own) + Poly({atoms: n // number for atoms, n in alone.items()})

    def _factor(self, centred: Poly) -> Node:
        (own,) = filter(self._varies, centred.symbols)
        return make("sub", self._values[own], self._value(poly(own) - centred))

    def _monomial(self, atoms: tuple[str, ...]) -> Node:
        return _product([*(self._values[atom] for atom in atoms), build.const(1, self._dtype)])

    def _value(self, value: Poly) -> Node:
        return self._weighted([(self._monomial(atoms), number) for atoms, number in value.terms.items()])

    def _symbol(self, node: Node) -> Poly:
        name = self._symbols.setdefault(node, f"{len(self._symbols):04}")
        self._values[name] = node
        return poly(name)

    def _polynomial(self, node: Node, depth: int) -> Poly:
        """`node` is of the sum's type, or is widened to it."""
        if node.op == "const":
            return poly(node.value)
        if node.op == "cast" and self._is_exact_widening(node) and depth < _MAX_DEPTH:
            return self._polynomial(node.args[0], depth + 1)
        is_narrow = node.dtype != self._dtype
        is_ring = node.op in _RING and (node.op != "shl" or node.args[1].op == "const")
        if (
            not is_ring
            or self._axis.name not in node.free
            or depth >= _MAX_DEPTH
            or (is_narrow and wraps(node))
        ):
            return self._symbol(build.cast(node, self._dtype))
        args = [self._polynomial(arg, depth + 1) for arg in node.args]
        if node.op == "mul":
            # A factor that mixes several values, such as a difference, is cheaper whole.
            args = [
                value if self._is_affine(value) else self._symbol(build.cast(arg, self._dtype))
                for value, arg in zip(args, node.args, strict=True)
            ]
            return args[0] * args[1]
        if node.op in ("neg", "shl"):
            return args[0] * (-1 if node.op == "neg" else 1 << node.args[1].value)
        result = args[0] + args[1] if node.op == "add" else args[0] - args[1]
        return result if len(result.terms) <= _MAX_TERMS else self._symbol(build.cast(node, self._dtype))

    def _is_exact_widening(self, cast: Node) -> bool:
        source = cast.args[0].dtype
        keeps_sign = source.kind == cast.dtype.kind or source.kind == "uint" or cast.dtype == self._dtype
        return source.is_integer and source.bits < cast.dtype.bits and keeps_sign

    def _is_affine(self, value: Poly) -> bool:
        changing = [[*filter(self._varies, atoms)] for atoms in value.terms]
        products = {tuple(atoms) for atoms in changing if atoms}
        return len(products) <= 1 and len(value.terms) <= 2
