"""Stores weights that have at most 16 values two to a byte, however their author has them laid out.

    sum(x[k] * w[k] for k in 0..32)
      =>  sum(x[k] * (both[k] << 4) + x[k + 16] * (both[k] & -16) for k in 0..16) >> 4

A nibble lies at the top of its byte after one operation, so sums of integers take it 16 times too large, and
are shifted back once.
"""

from __future__ import annotations

from dataclasses import replace

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import s8, s32
from acl_gen.dsl.graph import Axis, Names, Node, walk
from acl_gen.dsl.poly import poly
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

from ..canonical.linear import wrapped
from .weights import WeightFinder, stored

NIBBLE_BITS = 4
_VALUES = 1 << NIBBLE_BITS


def pair_nibbles(trace: Trace) -> Trace:
    finder, names = WeightFinder(trace), dict(trace.names)

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op != "reduce" or node.attr.kind != "add" or node.attr.axis.extent % 2 != 0:
            return node
        weights = (each for each in finder.in_term(node.args[0]) if node.attr.axis.name in each.free)
        found = [nibble for weight in weights for nibble in _nibbles_in(weight, finder)]
        return _Halves(node, found[0], names).total() if len(found) == 1 else node

    return replace(trace.with_roots(build.rewrite(trace.roots, rule, names)), names=names)


def _nibbles_in(weight: Node, finder: WeightFinder) -> list[Node]:
    """The outermost integers with all the weight's axes that have at most 16 values."""
    found = []

    def is_above(node: Node) -> bool:
        if finder.axes_of(node) != finder.axes_of(weight) or node.free.isdisjoint(finder.constant):
            return False
        if node.dtype.is_integer and span(node)[1] - span(node)[0] < _VALUES:
            found.append(node)
            return False
        return node.op != "load"

    for _ in walk([weight], is_above):
        pass
    return [*dict.fromkeys(found)]


class _Halves:
    """The two halves of a sum. Each byte holds a signed nibble of both: the weight less `_middle`."""

    def __init__(self, total: Node, weight: Node, names: Names) -> None:
        (self._term,), self._whole, self._weight, self._names = total.args, total.attr.axis, weight, names
        self._half = Axis(self._whole.name, self._whole.extent // 2)
        low, high = span(weight)
        self._middle = 0 if low >= -_VALUES // 2 and high < _VALUES // 2 else low + _VALUES // 2
        signed = cast(make("sub", weight, wrapped(self._middle, weight.dtype)), s8)
        shift = const(NIBBLE_BITS, s8)
        lower, upper = make("and", signed, const(_VALUES - 1, s8)), make("shl", self._later(signed), shift)
        both = stored(make("or", lower, upper))
        self._at_top = make("shl", both, shift), make("and", both, const(-_VALUES, s8))
        self._exact = make("shr", self._at_top[0], shift), make("shr", both, shift)

    def _later(self, value: Node) -> Node:
        name = self._half.name
        return build.substitute(value, {name: poly(name) + self._half.extent}, self._names)

    def total(self) -> Node:
        return self._of_products() or self._of_any_terms()

    def _of_products(self) -> Node | None:
        """For sum(x * (weight - zero)), if it has room to be 16 times as large."""
        term, count = self._term, self._whole.extent.value
        if term.op != "mul" or term.dtype != s32 or count is None:
            return None
        for x, factor in (term.args, term.args[::-1]):
            is_centred = factor is not self._weight and factor.op == "sub"
            value, zero = factor.args if is_centred else (factor, const(0, s32))
            if value is not self._weight or self._whole.name in zero.free:
                continue
            if count * max(map(abs, span(x))) * -s8.min > s32.max:
                return None
            low, high = (cast(each, s32) for each in self._at_top)
            products = make("add", make("mul", x, low), make("mul", self._later(x), high))
            total = make("shr", build.reduce("add", self._half, products), const(NIBBLE_BITS, s32))
            excess = make("sub", wrapped(self._middle, s32), zero)
            return make("add", total, make("mul", build.reduce("add", self._whole, x), excess))
        return None

    def _of_any_terms(self) -> Node:
        dtype, sums = self._weight.dtype, []
        halves = (self._term, self._weight), (self._later(self._term), self._later(self._weight))
        for (term, weight), nibble in zip(halves, self._exact, strict=True):
            value = make("add", cast(nibble, dtype), wrapped(self._middle, dtype))
            sums.append(build.reduce("add", self._half, _with(term, weight, value)))
        return make("add", *sums)


def _with(root: Node, old: Node, new: Node) -> Node:
    return build.rewrite([root], lambda node, args: new if node is old else build.rebuild(node, args))[0]
