"""Replaces what is spelled out with the primitive that does it.

    where(a < b, a, b)                =>  min(a, b)
    where(x < 0, -x, x), max(x, -x)   =>  abs(x)
    where(a < b, b - a, a - b)        =>  max(a, b) - min(a, b)
    u8(clip(real, 0.0, 255.0))        =>  u8(real), which saturates by itself

The first three are for integers, since NaN and -0 tell floats apart.
"""

from __future__ import annotations

from collections.abc import Callable

from acl_gen.dsl import build
from acl_gen.dsl.build import make
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

_ROUNDINGS = ("floor", "ceil", "trunc", "rint", "round_away")


def name_idioms(trace: Trace) -> Trace:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        return next(filter(None, (idiom(node) for idiom in _IDIOMS.get(node.op, ()))), node)

    return trace.rewritten(rule)


def _ordered_choice(node: Node) -> tuple[Node, Node, Node, Node] | None:
    """(a, b, chosen, other) of a choice by whether the integer a lies below b. A tie may go either way."""
    condition, chosen, other = node.args
    if (
        condition.op not in ("lt", "le")
        or not condition.args[0].dtype.is_integer
        or not node.dtype.is_integer
    ):
        return None
    return condition.args[0], condition.args[1], chosen, other


def _is(value: Node, compared: Node) -> bool:
    """Whether a value is one that was compared, perhaps in a type that holds it too."""
    if value.op == compared.op == "const":
        return bool(value.value == compared.value)
    low, high = span(compared)
    holds = value.dtype.min <= low and high <= value.dtype.max
    return value is compared or (holds and value is build.cast(compared, value.dtype))


def _extreme(node: Node) -> Node | None:
    if (choice := _ordered_choice(node)) is None:
        return None
    low, high, chosen, other = choice
    if _is(chosen, low) and _is(other, high):
        return make("min", chosen, other)
    return make("max", chosen, other) if _is(chosen, high) and _is(other, low) else None


def _second_bound(node: Node) -> Node | None:
    """where(x < 0, 0, min(x, 255)) and its like, as a clamp."""
    if (choice := _ordered_choice(node)) is None:
        return None
    low, high, chosen, other = choice
    for bound, limited, is_chosen in ((chosen, other, True), (other, chosen, False)):
        if bound.op != "const" or limited.op not in ("min", "max") or limited.args[1].op != "const":
            continue
        value, limit = limited.args
        below = (low, high) if is_chosen else (high, low)  # the bound is taken where the first is the lower
        if limited.op == "min" and below == (value, bound) and bound.value <= limit.value:
            return make("max", limited, bound)
        if limited.op == "max" and below == (bound, value) and bound.value >= limit.value:
            return make("min", limited, bound)
    return None


def _magnitude(node: Node) -> Node | None:
    if (choice := _ordered_choice(node)) is None:
        return None
    low, high, chosen, other = choice
    if node.dtype.kind == "int" and high.value == 0 and other is low and _negates(chosen, low):
        return make("abs", low)
    if node.dtype.kind == "int" and low.value == 0 and chosen is high and _negates(other, high):
        return make("abs", high)
    are_opposite = chosen.op == other.op == "sub" and chosen.args == other.args[::-1]
    if are_opposite and _is(chosen.args[0], high) and _is(chosen.args[1], low):
        return make("sub", make("max", *other.args), make("min", *other.args))
    return None


def _larger_sign(node: Node) -> Node | None:
    """max(x, -x), and max(a - b, b - a)."""
    first, second = node.args
    are_opposite = first.op == second.op == "sub" and first.args == second.args[::-1]
    if node.dtype.kind != "int":
        return None
    if are_opposite or _negates(second, first):
        return make("abs", first)
    return make("abs", second) if _negates(first, second) else None


def _negates(negated: Node, value: Node) -> bool:
    is_from_zero = negated.op == "sub" and negated.args[0].value == 0
    return (negated.op == "neg" or is_from_zero) and negated.args[-1] is value


def _sign_of_remainder(node: Node) -> Node | None:
    """Floored division asks whether x - x / n * n is negative. It is not, where x is not."""
    remainder, zero = node.args
    if zero.value != 0 or remainder.op != "sub" or remainder.args[1].op != "mul" or not zero.dtype.is_integer:
        return None
    dividend, (quotient, divisor) = remainder.args[0], remainder.args[1].args
    is_remainder = quotient.op == "div" and quotient.args == (dividend, divisor)
    return build.FALSE if is_remainder and span(dividend)[0] >= 0 else None


def _clamp_before_conversion(node: Node) -> Node | None:
    (value,), dtype = node.args, node.dtype
    if not value.dtype.is_float or not dtype.is_integer:
        return None
    rounding = value.op if value.op in _ROUNDINGS else None
    real = inner = value.args[0] if rounding else value
    while inner.op in ("min", "max") and (bound := inner.args[1].value) is not None:
        if not (bound >= dtype.max if inner.op == "min" else bound <= dtype.min):
            break
        inner = inner.args[0]
    return None if inner is real else build.cast(make(rounding, inner) if rounding else inner, dtype)


_IDIOMS: dict[str, tuple[Callable[[Node], Node | None], ...]] = {
    "select": (_extreme, _second_bound, _magnitude),
    "max": (_larger_sign,),
    "lt": (_sign_of_remainder,),
    "cast": (_clamp_before_conversion,),
}
