"""Products of bytes, summed in 32 bits by one instruction."""

from __future__ import annotations

from acl_gen.dsl.build import const
from acl_gen.dsl.dtypes import DType, s8, s32, u8, u32, u64
from acl_gen.dsl.graph import Node

from ...c.code import code
from ...lower.ir.values import splat
from ..instructions.arithmetic import DOT, DOT_BY_LANE, MATRIX_MULTIPLY_ADD
from ..instructions.lanes import COMBINE, CREATE_HALF
from ..instructions.rows import Instruction
from ..instructions.transfers import LOAD
from ..registers import Operand, Registers, half_intrinsic, intrinsic, reinterpret
from ..selector import Selector
from ..shuffles import ZIPS
from .built_dots import built_dots
from .operands import repeated_lane, splat_last

_BYTE_AND_SUM = {"sdot": (s8, s32), "udot": (u8, u32)}

_Products = tuple[Instruction, list[list[Operand]]]  # with the factors for each register of sums


def dot_product(neon: Selector, node: Node, onto: Node | None = None) -> Registers | None:
    """Four products to a lane. A "rows" node has eight to a lane, for two rows at once."""
    if node.op == "rows" and node.attr in _BYTE_AND_SUM:
        byte, total = _BYTE_AND_SUM[node.attr]
        instruction, factors = _of_two_rows(neon, node, byte)
    elif node.op in _BYTE_AND_SUM and not neon.has(DOT, s32):
        return built_dots(neon, node, _BYTE_AND_SUM[node.op][0], onto)
    elif node.op in _BYTE_AND_SUM and node.args[0].dtype != u64:
        byte, total = _BYTE_AND_SUM[node.op]
        instruction, factors = _of_words(neon, node, byte)
    else:
        return None
    onto = onto or splat(const(0, s32), node.lanes)
    registers = []
    for start, operands in zip(neon.parts(onto), factors, strict=True):
        summed = intrinsic(instruction, total, reinterpret(start, onto.dtype, total), *operands, hint="sum")
        registers.append(reinterpret(summed, total, onto.dtype))
    return registers


def _of_words(neon: Selector, node: Node, byte: DType) -> _Products:
    a, b = splat_last(node.args)
    if lane := repeated_lane(neon, b):
        shared, place = _as_bytes(lane[0], byte), lane[1]
        return DOT_BY_LANE, [[_as_bytes(words, byte), shared, place] for words in neon.parts(a)]
    return DOT, [[_as_bytes(x, byte), _as_bytes(y, byte)] for x, y in neon.side_by_side(a, b)]


def _of_two_rows(neon: Selector, node: Node, byte: DType) -> _Products:
    first, second, weights = node.args
    rows = reinterpret(register_of_rows(neon, first, second), u64, byte)
    return MATRIX_MULTIPLY_ADD, [[rows, reinterpret(columns, u64, byte)] for columns in neon.parts(weights)]


def register_of_rows(neon: Selector, first: Node, second: Node) -> Node:
    """Of two 64-bit scalars."""
    if first.op == second.op == "lane" and first.attr == second.attr:
        (a, half), (b, _) = neon.lane(first), neon.lane(second)
        return intrinsic(ZIPS[half], u64, a, b, hint="rows")
    halves = [half_intrinsic(CREATE_HALF, u64, neon.scalar(row)) for row in (first, second)]
    return intrinsic(COMBINE, u64, *halves, hint="rows")


def _as_bytes(words: Node, byte: DType) -> Node:
    """Loaded words get their variable after the cast, so that the dot products read plainly."""
    cast = reinterpret(words, u32, byte)
    if words.op == "code" and words.attr.template.startswith(LOAD.of(u32).name):
        return code(cast.attr.template, cast.attr.ctype, words, hint=words.attr.hint)
    return cast
