"""Sums of four products of bytes, on a core that has no instruction for them.

Each word is taken apart into its first two bytes and its last two. Those of four words fill half a register,
whose eight products one instruction takes. Neighbours are then added in pairs, into lanes of 32 bits.
"""

from __future__ import annotations

from acl_gen.dsl.build import const
from acl_gen.dsl.dtypes import DType, s8, s32, u16, u32
from acl_gen.dsl.graph import Node

from ...c.code import code, pointer
from ...lower.ir.values import splat
from ..conversions import widening
from ..instructions import lanes, transfers, widths
from ..instructions.rows import ByHalves
from ..registers import (
    Registers,
    group_type,
    half_intrinsic,
    half_type,
    in_pairs,
    intrinsic,
    lanes_in,
    register_type,
    reinterpret,
    resized,
)
from ..selector import Selector
from .operands import repeated_lane, splat_last

_WORDS_AT_ONCE = 2 * lanes_in(u32)


def built_dots(neon: Selector, node: Node, byte: DType, onto: Node | None) -> Registers:
    onto = onto or splat(const(0, s32), node.lanes)
    half, total = resized(byte, 16), resized(byte, 32)
    words, factor = splat_last(node.args)
    registers = []
    for at, start in enumerate(neon.parts(onto)):
        first = _product(neon, widths.MULTIPLY_LONG, (words, factor), byte, at, pair=0)
        if byte == s8 and any(_is_symmetric(neon, each) for each in node.args):
            products = [
                _product(neon, widths.MULTIPLY_ADD_LONG, (words, factor), byte, at, pair=1, onto=(first,))
            ]
        else:
            products = [first, _product(neon, widths.MULTIPLY_LONG, (words, factor), byte, at, pair=1)]
        summed = reinterpret(start, onto.dtype, total)
        for each in products:
            summed = intrinsic(widths.ACCUMULATE_PAIRS_LONG, total, summed, each, of=half, hint="sum")
        registers.append(reinterpret(summed, total, onto.dtype))
    return registers


def _product(
    neon: Selector,
    operation: ByHalves,
    factors: tuple[Node, Node],
    byte: DType,
    at: int,
    pair: int,
    onto: tuple[Node, ...] = (),
) -> Node:
    """Of one pair of bytes from each word in register `at`."""
    words, factor = factors
    if not neon.cpu.is_32_bit or factor.op != "splat":
        return widening(
            operation, byte, at, *(_pairs(neon, each, byte)[pair] for each in factors), first=onto
        )
    # Armv7 takes any two halves, so the repeated factor needs only one.
    register, lane = _word_of(neon, factor)
    repeated = half_intrinsic(lanes.REPEAT_LANE_IN_HALF, u16, register, 2 * lane + pair, hint="pair")
    half = lanes.HIGH_HALF if at % 2 else lanes.LOW_HALF
    operands = [
        intrinsic(half, byte, _pairs(neon, words, byte)[pair][at // 2], ctype=half_type(byte), free=True),
        intrinsic(lanes.REINTERPRET_HALF, byte, repeated, of=u16, ctype=half_type(byte), free=True),
    ]
    return intrinsic(operation.low, resized(byte, 16), *onto, *operands, of=byte, hint="wide")


def _word_of(neon: Selector, repeated: Node) -> tuple[Node, int]:
    """A register of pairs of bytes that holds the repeated word, and the word's place."""
    register, lane = repeated_lane(neon, repeated) or (neon.parts(repeated)[0], 0)
    return reinterpret(register, u32, u16), lane


def _is_symmetric(neon: Selector, words: Node) -> bool:
    """Whether no byte is -128. The sum of two products then fits 16 bits."""
    return words.op == "load" and neon.buffers[words.attr.buffer].is_symmetric


def _pairs(neon: Selector, words: Node, byte: DType) -> tuple[Registers, Registers]:
    """The first two bytes of each word, and the last two."""
    if words.op == "splat":
        halves, lane = _word_of(neon, words)
        repeated = [intrinsic(lanes.REPEAT_LANE, u16, halves, 2 * lane + at, hint="pair") for at in (0, 1)]
        sides = [[each] * len(in_pairs(neon.parts(words))) for each in repeated]
    elif _is_packed(neon, words):
        sides = _loaded_apart(words)
    else:
        pairs = in_pairs([reinterpret(register, u32, u16) for register in neon.parts(words)])
        sides = [
            [intrinsic(unzip, u16, *pair, hint="pairs") for pair in pairs]
            for unzip in (lanes.UNZIP_EVEN, lanes.UNZIP_ODD)
        ]
    firsts, lasts = ([reinterpret(each, u16, byte) for each in side] for side in sides)
    return firsts, lasts


def _is_packed(neon: Selector, words: Node) -> bool:
    """Whether whole pairs of registers are loaded from an array of words."""
    if words.op != "load" or words.args or words.attr.position[1:] or words.lanes % _WORDS_AT_ONCE:
        return False
    return neon.buffers[words.attr.buffer].dtype == u32


def _loaded_apart(words: Node) -> list[Registers]:
    buffer, (address,), _ = words.attr
    groups = []
    for first in range(0, words.lanes, _WORDS_AT_ONCE):
        source = code("(const uint16_t *)({0})", "", pointer(buffer, address + first), form="free")
        groups.append(intrinsic(transfers.LOAD_2_FIELDS, u16, source, ctype=group_type(u16, 2), hint=buffer))
    return [
        [code(f"{{0}}.val[{at}]", register_type(u16), group, form="free") for group in groups]
        for at in (0, 1)
    ]
