"""Converts the sum of a block to a float with one subtraction, which is cheaper than a conversion.

    f32(sum(x[k] * w[k]))    =>    bits_as_f32(sum(x[k] * w[k]) + bits of 12582912.0) - 12582912.0

Floats near that number lie 1 apart, so adding to its bits adds to its value. The addition is free, since the
sum starts from those bits.
"""

from __future__ import annotations

from acl_gen.dsl import build
from acl_gen.dsl.build import const, make
from acl_gen.dsl.dtypes import f32, s32
from acl_gen.dsl.graph import Node, find
from acl_gen.dsl.spans import span
from acl_gen.dsl.trace import Trace

from .nibbles import NIBBLE_BITS

_REACH = 1 << 22  # on both sides of the number below
_WHOLE_NUMBERS = 3.0 * _REACH


def convert_small_sums(trace: Trace) -> Trace:
    summed = {node.attr.axis.name for node in find(trace.roots, "reduce")}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        node = build.rebuild(node, args)
        if node.op != "cast" or node.dtype != f32 or summed.isdisjoint(node.free):
            return node
        (total,), scale = node.args, 1
        if _is_sum_of_nibbles(total):  # the shift drops only zeros, so floats that lie closer can do it
            total, scale = total.args[0], 1 << NIBBLE_BITS
        is_sum = total.op == "reduce" and total.attr.kind == "add" and total.dtype == s32
        if not is_sum or max(map(abs, span(total))) >= _REACH:
            return node
        start = const(_WHOLE_NUMBERS / scale, f32)
        moved = make("add", total, make("bitcast", start, dtype=s32))
        return make("sub", make("bitcast", moved, dtype=f32), start)

    return trace.rewritten(rule)


def _is_sum_of_nibbles(value: Node) -> bool:
    """As `pair_nibbles` leaves it."""
    if value.op != "shr" or value.args[1].value != NIBBLE_BITS or value.args[0].op != "reduce":
        return False
    (term,) = value.args[0].args
    return term.op == "add" and all(_is_at_top(product) for product in term.args)


def _is_at_top(product: Node) -> bool:
    if product.op != "mul" or product.args[1].op != "cast":
        return False
    byte = product.args[1].args[0]
    number = byte.args[1].value if len(byte.args) == 2 else None
    return (byte.op, number) in (("shl", NIBBLE_BITS), ("and", -(1 << NIBBLE_BITS)))
