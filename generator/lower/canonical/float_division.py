"""Divides by a number without a division, where that is proved to give the same bits.

    x / 4.0              =>    x * 0.25
    f32(byte) / 255.0    =>    fma(f32(byte), high, f32(byte) * low), where high + low is 1 / 255

The second takes a dividend with few enough values to try them all.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from acl_gen.dsl import build
from acl_gen.dsl.build import const, make
from acl_gen.dsl.dtypes import f32
from acl_gen.dsl.evaluate import evaluate
from acl_gen.dsl.graph import Node, find, walk
from acl_gen.dsl.primitives import CONVERSIONS, MEANING
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

_MOST_VALUES = 1 << 17
_MAX_STEPS = 6  # from the integer to the dividend
_INTEGER = "integer"


def divide_exactly(trace: Trace) -> Trace:
    # A product that is the term of a sum would be fused with the addition, and so not be rounded.
    terms = {total.args[0] for total in find(trace.roots, "reduce")}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        is_term, node = node in terms, build.rebuild(node, args)
        is_by_number = node.op == "div" and node.dtype == f32 and node.args[1].op == "const" and not is_term
        return (is_by_number and _without_division(*node.args)) or node

    return trace.rewritten(rule)


def _without_division(dividend: Node, divisor: Node) -> Node | None:
    number = divisor.value
    if not math.isfinite(number) or not 2.0**-60 < abs(number) < 2.0**60:
        return None
    if abs(math.frexp(number)[0]) == 0.5:
        return make("mul", dividend, const(1 / number, f32))
    if (integer := _only_integer(dividend)) is None:
        return None
    low, high = span(integer)
    given = Node("scalar", integer.dtype, attr=_INTEGER)
    (tried,) = build.rewrite(
        [dividend], lambda node, args: given if node is integer else build.rebuild(node, args)
    )
    form = _exact_form(tried, divisor, low, high) if high - low < _MOST_VALUES else None
    return None if form is None else _forms(dividend, number)[form]


def _only_integer(value: Node) -> Node | None:
    """The one integer that a float is computed from, if all else in it is numbers."""
    parts = list(walk([value], lambda node: node.dtype.is_float))
    sources = {arg for node in parts for arg in node.args if not arg.dtype.is_float}
    is_arithmetic = all(node.op == "const" or node.op in MEANING or node.op in CONVERSIONS for node in parts)
    if not is_arithmetic or len(sources) != 1 or len(parts) > _MAX_STEPS:
        return None
    (source,) = sources
    return source if source.dtype.is_integer else None


def _forms(dividend: Node, divisor: float) -> list[Node]:
    """Ways to the quotient that may be exact, the cheapest first."""
    high = const(1 / divisor, f32)
    low = const(1 / divisor - high.value, f32)
    estimate = make("mul", dividend, high)
    remainder = make("fma", estimate, const(-divisor, f32), dividend)
    return [
        estimate,
        make("fma", dividend, high, make("mul", dividend, low)),
        make("fma", remainder, high, estimate),
    ]


@lru_cache(maxsize=256)
def _exact_form(dividend: Node, divisor: Node, low: int, high: int) -> int | None:
    values = {_INTEGER: np.arange(low, high + 1)}
    wanted = evaluate(make("div", dividend, divisor), values).tobytes()
    forms = _forms(dividend, divisor.value)
    return next((at for at, form in enumerate(forms) if evaluate(form, values).tobytes() == wanted), None)
