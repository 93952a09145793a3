"""Integer division by a constant as a multiplication, for targets that cannot divide vectors.

byte / 3    =>    u8((u16(byte) * 171) >> 9)
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.build import cast, const, make
from acl_gen.dsl.dtypes import plain, u16, u32, u64
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

from .corners import span_at_corners


def by_reciprocals(trace: Trace) -> Trace:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        is_by_constant = node.op == "div" and node.dtype.is_integer and (node.args[1].value or 0) > 0
        return (is_by_constant and _quotient(node.args[0], node.args[1].value)) or node

    return trace.rewritten(rule)


def _quotient(dividend: Node, divisor: int) -> Node | None:
    """Toward zero. None where the product would not fit in 64 bits."""
    dtype, (low, high) = dividend.dtype, span_at_corners(dividend)
    highest = max(-low, high)
    # The least shift at which the reciprocal, rounded up, is off by less than the dividend can show.
    count = next(n for n in range(129) if -(1 << n) % divisor * highest < 1 << n)
    factor = -(-(1 << count) // divisor)
    wide = next((t for t in (u16, u32, u64) if max(factor * highest, factor, 1 << count) <= t.max), None)
    if wide is None:
        return None
    magnitude = dividend if low >= 0 else cast(make("abs", dividend), plain("uint", dtype.bits))
    if highest <= u16.max < span(magnitude)[1]:
        magnitude = cast(magnitude, u16)  # so that later steps know it too
    product = make("mul", cast(magnitude, wide), const(factor, wide))
    quotient = cast(make("shr", product, const(count, wide)), dtype)
    if low >= 0:
        return quotient
    return make("select", make("lt", dividend, const(0, dtype)), make("neg", quotient), quotient)
