"""Arithmetic in lanes of f16, and products of bf16 summed in f32. Registers hold both as their bits."""

from __future__ import annotations

from acl_gen.dsl.build import const
from acl_gen.dsl.dtypes import DType, f16, f32, u16, u32, u64
from acl_gen.dsl.graph import Node

from ...lower.ir.values import splat
from ..instructions import arithmetic
from ..instructions.widths import AS_BF16
from ..primitives import INSTRUCTIONS
from ..registers import Operand, Registers, intrinsic, reinterpret
from ..selector import Selector
from .dots import register_of_rows
from .operands import repeated_lane, splat_last


def half_arithmetic(neon: Selector, node: Node) -> Registers | None:
    if node.dtype != f16:
        return None
    operands, last = list(node.args), tuple[Operand, ...]()
    if node.op == "fma":
        instruction, operands = arithmetic.FUSED_ADD, [node.args[2], *splat_last(node.args[:2])]
        if lane := repeated_lane(neon, operands[-1]):
            instruction, last = arithmetic.FUSED_ADD_BY_LANE, (reinterpret(lane[0], u16, f16), lane[1])
            operands.pop()
    else:
        instruction = INSTRUCTIONS[node.op]
    results = (
        intrinsic(instruction, f16, *(reinterpret(each, u16, f16) for each in bits), *last, hint="sum")
        for bits in neon.side_by_side(*operands)
    )
    return [reinterpret(result, f16, u16) for result in results]


def bf16_sum(neon: Selector, node: Node) -> Registers | None:
    """A sum that a dot product is added onto."""
    return bf16_dot(neon, node.args[1], node.args[0]) if node.dtype == f32 else None


def bf16_dot(neon: Selector, node: Node, onto: Node | None = None) -> Registers | None:
    """Two products to a lane. A "rows" node has four to a lane, for two rows at once."""
    factors: list[list[Operand]]
    if node.op == "rows" and node.attr == "bfdot":
        instruction, rows = arithmetic.BF16_MATRIX, _as_bf16(register_of_rows(neon, *node.args[:2]), u64)
        factors = [[rows, _as_bf16(columns, u64)] for columns in neon.parts(node.args[2])]
    elif node.op == "bfdot" and node.args[0].dtype == u32:
        a, b = splat_last(node.args)
        if lane := repeated_lane(neon, b):
            instruction = arithmetic.BF16_DOT_BY_LANE
            factors = [[_as_bf16(words, u32), _as_bf16(lane[0], u32), lane[1]] for words in neon.parts(a)]
        else:
            instruction = arithmetic.BF16_DOT
            factors = [[_as_bf16(words, u32) for words in pair] for pair in neon.side_by_side(a, b)]
    else:
        return None
    starts = neon.parts(onto or splat(const(-0.0, f32), node.lanes))
    return [
        intrinsic(instruction, f32, start, *own, hint="sum")
        for start, own in zip(starts, factors, strict=True)
    ]


def _as_bf16(register: Node, dtype: DType) -> Node:
    return intrinsic(AS_BF16, u16, reinterpret(register, dtype, u16), ctype="bfloat16x8_t", free=True)
