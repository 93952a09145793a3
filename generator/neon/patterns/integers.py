"""Patterns of integer arithmetic that widen, narrow or accumulate as they compute."""

from __future__ import annotations

from typing import NamedTuple

from acl_gen.dsl.build import const
from acl_gen.dsl.dtypes import u8
from acl_gen.dsl.graph import Node
from acl_gen.dsl.spans import wraps

from ...lower.ir.values import splat
from ..conversions import narrowing, saturate, widening, wrap
from ..instructions import arithmetic, widths
from ..instructions.rows import ByHalves, Instruction
from ..registers import Operand, Registers, count_for, intrinsic, reinterpret, resized, wrapping_intrinsic
from ..selector import Selector
from .dots import dot_product
from .operands import at_half_width, constant_of, repeated_lane, splat_last


class SumInstructions(NamedTuple):
    """For a sum or a difference, by what its operands are."""

    both_narrow: ByHalves
    narrow_term: ByHalves
    narrow_product: ByHalves
    product: Instruction
    product_by_lane: Instruction


_SUMS = {
    "add": SumInstructions(
        both_narrow=widths.ADD_LONG,
        narrow_term=widths.ADD_WIDE,
        narrow_product=widths.MULTIPLY_ADD_LONG,
        product=arithmetic.MULTIPLY_ADD,
        product_by_lane=arithmetic.MULTIPLY_ADD_BY_LANE,
    ),
    "sub": SumInstructions(
        both_narrow=widths.SUBTRACT_LONG,
        narrow_term=widths.SUBTRACT_WIDE,
        narrow_product=widths.MULTIPLY_SUBTRACT_LONG,
        product=arithmetic.MULTIPLY_SUBTRACT,
        product_by_lane=arithmetic.MULTIPLY_SUBTRACT_BY_LANE,
    ),
}
_LONG_BY_LANE = {
    widths.MULTIPLY_LONG: widths.MULTIPLY_LONG_BY_LANE,
    widths.MULTIPLY_ADD_LONG: widths.MULTIPLY_ADD_LONG_BY_LANE,
    widths.MULTIPLY_SUBTRACT_LONG: widths.MULTIPLY_SUBTRACT_LONG_BY_LANE,
}
_SHIFTS_THAT_ADD = {"shr": arithmetic.SHIFT_RIGHT_ADD, "shr_round": arithmetic.ROUNDING_SHIFT_RIGHT_ADD}
# By the shift, and by what becomes of a result that does not fit.
_SHIFTS_THAT_NARROW = {
    ("shr", "wraps"): widths.SHIFT_NARROW,
    ("shr", "saturates"): widths.SATURATING_SHIFT_NARROW,
    ("shr", "saturates to unsigned"): widths.UNSIGNED_SHIFT_NARROW,
    ("shr_round", "wraps"): widths.ROUNDING_SHIFT_NARROW,
    ("shr_round", "saturates"): widths.SATURATING_ROUNDING_SHIFT_NARROW,
    ("shr_round", "saturates to unsigned"): widths.UNSIGNED_ROUNDING_SHIFT_NARROW,
}


def widening_multiply(neon: Selector, node: Node) -> Registers | None:
    if node.dtype.is_integer and (factors := at_half_width(*node.args)):
        return _long_product(neon, widths.MULTIPLY_LONG, node, factors)
    return None


def widening_shift(neon: Selector, node: Node) -> Registers | None:
    value, count = node.args[0], constant_of(node.args[1])
    if value.op != "cast" or not count or count > node.dtype.bits // 2:
        return None
    narrow = at_half_width(value)
    return _long(neon, widths.SHIFT_LEFT_LONG, node, narrow, last=(count,)) if narrow else None


def shift_of_bytes(neon: Selector, node: Node) -> Registers | None:
    """A shift of wide lanes, and a mask that drops just the bits which it has moved from byte to byte."""
    shift, mask = node.args[0], constant_of(node.args[1])
    if shift.op not in ("shl", "shr") or node.dtype.kind != "uint" or node.dtype == u8:
        return None
    count = constant_of(shift.args[1])
    if count is None or not 0 < count < u8.bits:
        return None
    kept = u8.max & (u8.max << count if shift.op == "shl" else u8.max >> count)
    if mask != int.from_bytes([kept] * node.dtype.size):
        return None
    instruction = arithmetic.SHIFT_LEFT if shift.op == "shl" else arithmetic.SHIFT_RIGHT
    as_bytes = (reinterpret(register, node.dtype, u8) for register in neon.parts(shift.args[0]))
    return [
        reinterpret(intrinsic(instruction, u8, each, count, hint="shifted"), u8, node.dtype)
        for each in as_bytes
    ]


def pair_sums(neon: Selector, node: Node, onto: Node | None = None) -> Registers | None:
    if node.op != "pair_sums":
        return None
    (value,), wide = node.args, node.dtype
    if onto is None:
        return [
            intrinsic(widths.ADD_PAIRS_LONG, wide, terms, of=value.dtype, hint="pairs")
            for terms in neon.parts(value)
        ]
    registers = []
    for total, terms in neon.side_by_side(onto, value):
        start = reinterpret(total, onto.dtype, wide)
        summed = intrinsic(widths.ACCUMULATE_PAIRS_LONG, wide, start, terms, of=value.dtype, hint="sum")
        registers.append(reinterpret(summed, wide, onto.dtype))
    return registers


def count_ones(neon: Selector, node: Node) -> Registers:
    """The instruction counts in bytes, so wider lanes add those up in pairs."""
    registers = []
    for register in neon.parts(node.args[0]):
        dtype = u8
        counts = intrinsic(arithmetic.COUNT_ONES, u8, reinterpret(register, node.dtype, u8), hint="ones")
        while dtype.bits < node.dtype.bits:
            narrow, dtype = dtype, resized(dtype, 2 * dtype.bits)
            counts = intrinsic(widths.ADD_PAIRS_LONG, dtype, counts, of=narrow, hint="ones")
        registers.append(reinterpret(counts, dtype, node.dtype))
    return registers


def accumulation(neon: Selector, node: Node) -> Registers | None:
    """An integer sum or difference whose last operand one instruction can compute too."""
    if not node.dtype.is_integer:
        return None
    if narrow := at_half_width(*node.args):
        return _long(neon, _SUMS[node.op].both_narrow, node, narrow)
    first, second = node.args
    if node.op == "sub":
        return _with_term(neon, node, first, second)
    for total, term in ((first, second), (second, first)):
        if registers := _only_added(neon, node, total, term) or _with_term(neon, node, total, term):
            return registers
    return None


def _with_term(neon: Selector, node: Node, total: Node, term: Node) -> Registers | None:
    """The terms that an instruction can add or subtract: a product, or a widened value."""
    instructions, dtype = _SUMS[node.op], node.dtype
    if term.op == "cast" and (narrow := at_half_width(term)):
        return _long(neon, instructions.narrow_term, node, narrow, total)
    if term.op != "mul":
        return None
    if factors := at_half_width(*term.args):
        return _long_product(neon, instructions.narrow_product, node, factors, total)
    value, factor = splat_last(term.args)
    if neon.has(instructions.product_by_lane, dtype) and (lane := repeated_lane(neon, factor)):
        emit = wrapping_intrinsic if wraps(term) or wraps(node) else intrinsic
        return [
            emit(instructions.product_by_lane, dtype, *operands, *lane, hint="sum")
            for operands in neon.side_by_side(total, value)
        ]
    if neon.has(instructions.product, dtype):
        return neon.lanewise(instructions.product, dtype, total, *term.args, hint="sum")
    return None


def _only_added(neon: Selector, node: Node, total: Node, term: Node) -> Registers | None:
    """The terms that an instruction can add but not subtract: dot products, sums of pairs, and shifts."""
    only_changes_sign = term.op == "cast" and term.args[0].dtype.bits == node.dtype.bits
    sums = term.args[0] if only_changes_sign else term
    if registers := dot_product(neon, sums, total) or pair_sums(neon, sums, total):
        return registers
    if term.op == "shl" and (product := _as_product(term)) and (factors := at_half_width(*product)):
        return _long_product(neon, widths.MULTIPLY_ADD_LONG, node, factors, total)
    if term.op in _SHIFTS_THAT_ADD and (count := constant_of(term.args[1])):
        return neon.lanewise(
            _SHIFTS_THAT_ADD[term.op], node.dtype, total, term.args[0], last=(count,), hint="sum"
        )
    return None


def _as_product(shift: Node) -> tuple[Node, Node] | None:
    """The factors of a shift by a number. To widen, shift and add is one instruction only as a product."""
    count = constant_of(shift.args[1])
    if count is None or count >= shift.dtype.bits // 2:
        return None
    return shift.args[0], splat(const(1 << count, shift.dtype), shift.lanes)


def _long_product(
    neon: Selector, operation: ByHalves, node: Node, factors: list[Node], onto: Node | None = None
) -> Registers:
    value, factor = splat_last(factors)
    by_lane = _LONG_BY_LANE[operation]
    if neon.has(by_lane.low, value.dtype) and (lane := repeated_lane(neon, factor)):
        return _long(neon, by_lane, node, [value], onto, last=lane)
    return _long(neon, operation, node, [value, factor], onto)


def _long(
    neon: Selector,
    operation: ByHalves,
    node: Node,
    narrow_operands: list[Node],
    onto: Node | None = None,
    last: tuple[Operand, ...] = (),
) -> Registers:
    """The node by a widening instruction, with the wide operand `onto` first if there is one."""
    narrow = narrow_operands[0].dtype
    wide = resized(narrow, 2 * narrow.bits)
    sources = [neon.parts(operand) for operand in narrow_operands]
    registers = []
    for at in range(count_for(wide, node.lanes)):
        first = (reinterpret(neon.parts(onto)[at], node.dtype, wide),) if onto else ()
        result = widening(operation, narrow, at, *sources, first=first, last=last)
        registers.append(reinterpret(result, wide, node.dtype))
    return registers


def shift_and_narrow(neon: Selector, node: Node) -> Registers | None:
    """A right shift by a constant, then a conversion to half the width or less."""
    (shift,), source, target = node.args, node.args[0].dtype, node.dtype
    if shift.op not in ("shr", "shr_round") or not target.is_integer or source.bits <= target.bits:
        return None
    count, bits = constant_of(shift.args[1]), source.bits // 2
    if not count or count > bits:
        return None
    if node.op == "cast":
        overflow = "wraps"
    elif source.kind == target.kind:
        overflow = "saturates"
    elif target.kind == "uint":
        overflow = "saturates to unsigned"
    else:
        return None
    narrow = resized(source if overflow == "wraps" else target, bits)
    operation = _SHIFTS_THAT_NARROW[shift.op, overflow]
    halved = narrowing(operation, narrow, source, neon.parts(shift.args[0]), count)
    convert = wrap if overflow == "wraps" else saturate
    return convert(halved, narrow, target, node.lanes)
