"""Computes the four bytes of a dot product's factor in their word, where they come from one and are alike.

join(x.0 & 15, x.1 & 15, x.2 & 15, x.3 & 15)    =>    regroup(x) & 0x0f0f0f0f
"""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl import build
from acl_gen.dsl.dtypes import u8, u32
from acl_gen.dsl.graph import Node, operation_bits
from acl_gen.dsl.spans import span

from ..lower.ir.program import LoopProgram, values_of, with_values
from ..lower.ir.statements import Body, Nest
from ..lower.ir.values import lane_of, regrouped, rewritten, with_args

_BYTES = 4
_LOW_BITS, _TOP_BIT = 0x7F, 0x80


def bytes_in_words(program: LoopProgram) -> LoopProgram:
    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        is_word = node.op == "join" and node.lanes == 1 and len(args) == _BYTES and node.dtype == u32
        return (_word(args) if is_word else None) or with_args(node, args)

    def in_words(body: Body, nest: Nest) -> Body:
        new = rewritten(
            values_of(body), lambda node: node.inside & operation_bits("join") != 0, rule, program.names
        )
        return with_values(body, new)

    return program.map_blocks(in_words)


def _repeated(byte: int) -> Node:
    return build.const((byte & u8.max) * 0x01010101, u32)


def _word(values: Sequence[Node]) -> Node | None:
    """The word that has the lowest byte of each value."""
    first = values[0]
    if not first.dtype.is_integer or any((each.op, each.dtype) != (first.op, first.dtype) for each in values):
        return None
    if first.op == "lane":
        whole, start = first.args[0], first.attr
        are_neighbours = [*values] == [lane_of(whole, start + at) for at in range(_BYTES)]
        is_word = are_neighbours and first.dtype.size == 1 and start % _BYTES == 0
        return lane_of(regrouped(whole, u32), start // _BYTES) if is_word else None
    if first.op in ("cast", "bitcast", "within"):
        return _word([each.args[0] for each in values])
    numbers = {each.args[-1].value if len(each.args) == 2 else None for each in values}
    number = numbers.pop() if len(numbers) == 1 else None
    if number is None or (word := _word([each.args[0] for each in values])) is None:
        return None
    lows, highs = zip(*(span(each.args[0]) for each in values), strict=True)
    match first.op:
        case "and" | "or" | "xor":
            return build.make(first.op, word, _repeated(number))
        case "shl" if 0 <= number < u8.bits:
            return build.make(
                "and", build.make("shl", word, build.const(number, u32)), _repeated(u8.max << number)
            )
        case "shr" if 0 <= number < u8.bits and min(lows) >= 0 and max(highs) <= u8.max:
            return build.make(
                "and", build.make("shr", word, build.const(number, u32)), _repeated(u8.max >> number)
            )
        case "add" | "sub" if min(lows) >= 0 and max(highs) <= _LOW_BITS:  # so no byte carries into the next
            added = number if first.op == "add" else -number
            return build.make(
                "xor", build.make("add", word, _repeated(added & _LOW_BITS)), _repeated(added & _TOP_BIT)
            )
    return None
