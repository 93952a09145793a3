"""Computes integers in the narrowest lanes that hold them, whatever type the author widened them to.

    u8((s32(a) + s32(b) + 1) >> 1)          =>    rounding_halving_add(a, b)
    u8(clip(s32(a) * 3 - 40, 0, 255))       =>    cast_sat_u8(s16(a) * 3 - 40)

Each narrowed value is cast back, and the casts between two of them cancel.
"""

from __future__ import annotations

from collections.abc import Set

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import DType, plain
from acl_gen.dsl.graph import Node, find, walk
from acl_gen.dsl.spans import fits, span, wraps
from acl_gen.dsl.trace import Trace

_WIDTHS = (8, 16, 32)
# The low bits of these results depend on the low bits of their arguments alone.
_LOW_BITS = ("add", "sub", "mul", "neg", "and", "or", "xor", "not", "shl")
_EXACT = (
    *("add", "sub", "mul", "neg", "and", "shl", "shr", "shr_round", "min", "max", "abs", "select"),
    *("absolute_difference", "halving_add", "rounding_halving_add"),
)
_SHIFTS = ("shl", "shr", "shr_round")
_COMPARISONS = ("lt", "le", "eq")
_MOST_NESTED_CHOICES = 4
_MAX_DEPTH = 16  # to which a truncation is pushed down


def narrow(trace: Trace, across: str | None) -> Trace:
    """Only the sums that change along `across` are narrowed.

    Others widen their terms in pairs, for nothing.
    """
    varying = {name for name, buffer in trace.buffers.items() if not buffer.constant}
    axes = {axis.name for axis in trace.axes} | {node.attr.axis.name for node in find(trace.roots, "reduce")}
    narrower = _Narrower(varying, axes, across)
    # A summed product is cheapest as it is: its multiplication widens and adds at once.
    sums = [total.args[0] for total in find(trace.roots, "reduce") if total.attr.kind == "add"]
    addends = {*sums, *(arg for node in walk(sums, lambda node: node.op == "add") for arg in node.args)}
    summed = {node for node in addends if node.op == "mul"}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        rebuilt = build.rebuild(node, args)
        return rebuilt if node in summed or rebuilt.free.isdisjoint(varying) else narrower.narrowed(rebuilt)

    return trace.rewritten(rule)


def _source(node: Node) -> Node:
    """The value before any conversion that changes no number."""
    while (
        node.op == "cast"
        and node.dtype.is_integer
        and node.args[0].dtype.is_integer
        and fits(node.args[0], node.dtype)
    ):
        node = node.args[0]
    return node


class _Narrower:
    def __init__(self, varying: Set[str], axes: Set[str], across: str | None) -> None:
        self._varying, self._axes, self._across = varying, axes, across
        self._truncations: dict[tuple[Node, DType], Node | None] = {}

    def narrowed(self, node: Node) -> Node:
        if not node.args or not node.args[-1].dtype.is_integer:
            return node
        if node.op in ("cast", "cast_sat"):
            if not node.dtype.is_integer:
                return node
            return self._saturated(node) or self._truncated(node) or self._narrow_choice(node) or node
        if node.op == "reduce":
            return self._reduction(node) or node
        node = _as_rounding_shift(node) or node
        return (
            self._distance(node) or self._average(node) or self._exact(node) or self._magnitude(node) or node
        )

    def _width(self, node: Node) -> int:
        """The narrowest lanes in which a value is at hand.

        What no loop changes is converted ahead, for nothing.
        """
        if node.free.isdisjoint(self._axes) or (node.free.isdisjoint(self._varying) and find([node], "load")):
            return 0
        return min(node.dtype.bits, _source(node).dtype.bits)

    def _type_for(self, operands: list[Node], *results: Node) -> DType | None:
        """The narrowest type that holds them all, if it is narrower than theirs, and they need not be
        narrowed."""
        least_bits = max(map(self._width, operands))
        signed_first = any(
            _source(each).dtype.kind == "int" and self._width(each) == least_bits for each in operands
        )
        kinds = ("int", "uint") if signed_first else ("uint", "int")
        types = [
            plain(kind, bits)
            for bits in _WIDTHS
            for kind in kinds
            if least_bits <= bits < operands[0].dtype.bits
        ]
        return next((each for each in types if all(fits(node, each) for node in (*operands, *results))), None)

    def _exact(self, node: Node) -> Node | None:
        if node.op in _COMPARISONS:
            dtype = self._type_for([*node.args])
            return make(node.op, *(cast(arg, dtype) for arg in node.args)) if dtype else None
        if node.op in ("or", "xor"):  # of values that fit one type, the result does too
            dtype = self._type_for([*node.args])
        elif node.op in _EXACT and not wraps(node):
            dtype = self._type_for([*node.args[1:]] if node.op == "select" else [*node.args], node)
        else:
            return None
        if dtype is None or (node.op in _SHIFTS and span(node.args[1])[1] >= dtype.bits):
            return None
        if node.op == "abs" and dtype.kind == "uint":
            return node.args[0]
        args = [
            arg if node.op == "select" and at == 0 else cast(arg, dtype) for at, arg in enumerate(node.args)
        ]
        return cast(make(node.op, *args), node.dtype)

    def _distance(self, node: Node) -> Node | None:
        """abs(a - b) and max(a, b) - min(a, b)."""
        if node.op == "abs" and (difference := _source(node.args[0])).op == "sub" and not wraps(difference):
            pair = difference.args
            if wraps(node):
                return None
        elif node.op == "sub" and [_source(arg).op for arg in node.args] == ["max", "min"]:
            pair, other = (_source(arg).args for arg in node.args)
            if {*pair} != {*other}:
                return None
        else:
            return None
        dtype = self._type_for([*pair]) or pair[0].dtype
        distance = make("absolute_difference", *(cast(each, dtype) for each in pair))
        return cast(cast(distance, plain("uint", dtype.bits)), node.dtype) if dtype.bits in _WIDTHS else None

    def _average(self, node: Node) -> Node | None:
        if node.op not in ("shr", "shr_round") or node.args[1].value != 1:
            return None
        total = _source(node.args[0])
        if total.op != "add" or wraps(total) or (dtype := self._type_for([*total.args])) is None:
            return None
        op = "halving_add" if node.op == "shr" else "rounding_halving_add"
        return cast(make(op, *(cast(arg, dtype) for arg in total.args)), node.dtype)

    def _reduction(self, node: Node) -> Node | None:
        (term,), (kind, axis) = node.args, node.attr
        if kind == "add" and self._across in node.free and not wraps(node):
            dtype = self._type_for([term], node)
            return cast(build.reduce(kind, axis, cast(term, dtype)), node.dtype) if dtype else None
        if kind not in ("min", "max") or (dtype := self._type_for([term])) is None:
            return None
        extreme = cast(build.reduce(kind, axis, cast(term, dtype)), node.dtype)
        return make("select", build.test(axis.extent - 1), extreme, build.identity(kind, node.dtype))

    def _magnitude(self, node: Node) -> Node | None:
        """That of the lowest value wraps to itself, which is right when it is read without a sign."""
        dtype = self._type_for([*node.args]) if node.op == "abs" else None
        if dtype is None or dtype.kind != "int":
            return None
        return cast(cast(make("abs", cast(node.args[0], dtype)), plain("uint", dtype.bits)), node.dtype)

    def _saturated(self, node: Node) -> Node | None:
        """A clamp and then a narrowing, as a saturating narrowing and then what is left of the clamp."""
        (value,), dtype = node.args, node.dtype
        if (
            dtype.bits >= _source(value).dtype.bits
            and node.op == "cast"
            and _source(value).dtype.kind == dtype.kind
        ):
            return None
        low, high, inner = dtype.min, dtype.max, _source(value)
        while inner.op in ("min", "max") and (bound := inner.args[1].value) is not None:
            bound = min(max(bound, low), high)
            low, high = (low, bound) if inner.op == "min" else (bound, high)
            inner = _source(inner.args[0])
        if node.op == "cast" and (inner is _source(value) or not fits(value, dtype)):
            return None
        narrowed = self._saturating_sum(inner, dtype) or make("cast_sat", inner, dtype=dtype)
        return make("min", make("max", narrowed, const(low, dtype)), const(high, dtype))

    def _saturating_sum(self, total: Node, dtype: DType) -> Node | None:
        is_exact_sum = total.op in ("add", "sub") and not wraps(total)
        if not is_exact_sum or not all(
            self._width(arg) <= dtype.bits and fits(arg, dtype) for arg in total.args
        ):
            return None
        return make(f"{total.op}_sat", *(cast(arg, dtype) for arg in total.args))

    def _truncated(self, node: Node) -> Node | None:
        """Where only the low bits are kept, only those are computed."""
        (value,), dtype = node.args, node.dtype
        if node.op != "cast" or value.op not in _LOW_BITS:
            return None
        for bits in (bits for bits in _WIDTHS if dtype.bits <= bits < value.dtype.bits):
            if low := self._low_bits(value, plain(dtype.kind, bits), 0):
                return cast(low, dtype)
        # With one wide argument, to narrow that costs no more than to narrow the result.
        first, *numbers = value.args
        keeps_bits = value.op != "shl" or (numbers[0].value or dtype.bits) < dtype.bits
        if (
            dtype.bits < value.dtype.bits
            and keeps_bits
            and all(number.op == "const" for number in numbers)
            and first.depth < _MAX_DEPTH
        ):
            if (
                value.op == "shl"
                and first.op == "and"
                and _keeps_low_bits(first, dtype.bits - numbers[0].value)
            ):
                first = first.args[0]
            narrow_numbers = [cast(number, dtype) for number in numbers]
            return make(value.op, self.narrowed(cast(first, dtype)), *narrow_numbers)
        return None

    def _narrow_choice(self, node: Node) -> Node | None:
        """Narrows before a choice, where that is free on each side, as after a shift to the right."""
        dtype, choice = node.dtype, _source(node.args[0])
        if node.op != "cast" or choice.op != "select" or dtype.bits >= choice.dtype.bits:
            return None

        def narrowed(value: Node, depth: int) -> Node | None:
            value = _source(value)
            if value.op != "select" or depth == _MOST_NESTED_CHOICES:
                is_free = self._width(value) <= dtype.bits or value.op in ("shr", "shr_round")
                return cast(value, dtype) if is_free else None
            first, second = (narrowed(arg, depth + 1) for arg in value.args[1:])
            return make("select", value.args[0], first, second) if first and second else None

        return narrowed(choice, 0)

    def _low_bits(self, node: Node, dtype: DType, depth: int) -> Node | None:
        if (node, dtype) not in self._truncations:
            result = None
            if self._width(node) <= dtype.bits:
                result = cast(node, dtype)
            elif (
                node.op in _LOW_BITS
                and depth < _MAX_DEPTH
                and (node.op != "shl" or span(node.args[1])[1] < dtype.bits)
            ):
                args = [self._low_bits(arg, dtype, depth + 1) for arg in node.args]
                result = make(node.op, *filter(None, args)) if all(args) else None
            self._truncations[node, dtype] = result
        return self._truncations[node, dtype]


def _as_rounding_shift(node: Node) -> Node | None:
    """(x + half) >> count."""
    if node.op != "shr" or not (count := node.args[1].value):
        return None
    total = _source(node.args[0])
    if (
        total.op != "add"
        or total.args[1].value != 1 << count - 1
        or wraps(total)
        or not fits(total.args[0], node.dtype)
    ):
        return None
    return make("shr_round", cast(total.args[0], node.dtype), node.args[1])


def _keeps_low_bits(masked: Node, count: int) -> bool:
    mask, wanted = masked.args[1].value, (1 << count) - 1
    return mask is not None and mask & wanted == wanted
