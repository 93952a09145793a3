"""Conversions between element types, as steps that double or halve the width."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, f16, f32, f64, plain, u16
from acl_gen.dsl.graph import Node

from .instructions import widths
from .instructions.arithmetic import MAXIMUM, MINIMUM
from .instructions.lanes import REPEAT, UNZIP_EVEN
from .instructions.rows import ByHalves
from .registers import (
    Operand,
    Registers,
    count_for,
    from_half,
    half_intrinsic,
    in_pairs,
    intrinsic,
    low,
    reinterpret,
    resized,
    unsigned,
)

ROUNDING_CONVERSIONS = {
    "rint": widths.ROUND_TO_EVEN_INTEGER,
    "round_away": widths.ROUND_AWAY_TO_INTEGER,
    "floor": widths.FLOOR_TO_INTEGER,
    "ceil": widths.CEILING_TO_INTEGER,
    "trunc": widths.TRUNCATE_TO_INTEGER,
}


def widening(
    operation: ByHalves,
    narrow: DType,
    at: int,
    *sources: Registers,
    first: tuple[Node, ...] = (),
    last: tuple[Operand, ...] = (),
) -> Node:
    """Register `at` of a result twice as wide as its sources, between the operands `first` and `last`."""
    register, is_high = divmod(at, 2)
    if is_high:
        instruction, operands = operation.high, [source[register] for source in sources]
    else:
        instruction, operands = operation.low, [low(source[register], narrow) for source in sources]
    wide = resized(narrow, 2 * narrow.bits)
    return intrinsic(instruction, wide, *first, *operands, *last, of=narrow, hint="wide")


def narrowing(operation: ByHalves, narrow: DType, wide: DType, registers: Registers, *last: int) -> Registers:
    """One narrow register for each two wide ones."""
    narrowed = []
    for at in range(0, len(registers), 2):
        half = half_intrinsic(operation.low, narrow, registers[at], *last, of=wide)
        if at + 1 < len(registers):
            whole = intrinsic(operation.high, narrow, half, registers[at + 1], *last, of=wide, hint="narrow")
        else:
            whole = from_half(half, narrow)
        narrowed.append(whole)
    return narrowed


def wrap(registers: Registers, source: DType, target: DType, lanes: int) -> Registers:
    """Between integer types, keeping the low bits."""
    while source.bits < target.bits:
        wide = resized(source, 2 * source.bits)
        registers = [widening(widths.WIDEN, source, at, registers) for at in range(count_for(wide, lanes))]
        source = wide
    while source.bits > target.bits:
        narrow = resized(target, source.bits // 2)
        halves = [reinterpret(register, source, narrow) for register in registers]
        registers = [intrinsic(UNZIP_EVEN, narrow, *pair, hint="narrow") for pair in in_pairs(halves)]
        source = narrow
    return [reinterpret(register, source, target) for register in registers]


def saturate(registers: Registers, source: DType, target: DType, lanes: int) -> Registers | None:
    """Between integer types, held to the target's range. None where NEON has no instruction for it."""
    while source.bits > target.bits:
        drops_sign = source.kind == "int" and target.kind == "uint" and source.bits == 2 * target.bits
        narrow = target if drops_sign else resized(source, source.bits // 2)
        operation = widths.UNSIGNED_NARROW if drops_sign else widths.SATURATING_NARROW
        registers = narrowing(operation, narrow, source, registers)
        source = narrow
    may_not_fit = source.kind != target.kind and (source.kind == "int" or source.bits == target.bits)
    if may_not_fit:
        limit, bound = (MAXIMUM, 0) if source.kind == "int" else (MINIMUM, target.max)
        if not limit.takes(source):
            return None
        bounds = intrinsic(REPEAT, source, bound)
        registers = [intrinsic(limit, source, register, bounds) for register in registers]
    return wrap(registers, source, target, lanes)


def between_floats(registers: Registers, source: DType, target: DType, lanes: int) -> Registers:
    """One step: to or from f32."""
    if source.bits < target.bits:
        if source == f16:
            registers = [reinterpret(register, u16, f16) for register in registers]
        return [widening(widths.WIDEN_FLOAT, source, at, registers) for at in range(count_for(target, lanes))]
    both_halves = [register for pair in in_pairs(registers) for register in pair]
    narrowed = narrowing(widths.NARROW_FLOAT, target, source, both_halves)
    return [reinterpret(register, f16, u16) for register in narrowed] if target == f16 else narrowed


def to_integers(
    registers: Registers, source: DType, target: DType, lanes: int, rounding: str
) -> Registers | None:
    if source == f32 and target.bits == f64.bits:
        registers, source = between_floats(registers, f32, f64, lanes), f64
    whole, instruction = resized(target, source.bits), ROUNDING_CONVERSIONS[rounding]
    rounded = [intrinsic(instruction, whole, register, of=source, hint="whole") for register in registers]
    return saturate(rounded, whole, target, lanes)


def to_floats(registers: Registers, source: DType, target: DType, lanes: int) -> Registers | None:
    if source.bits > target.bits:
        return None
    wide = resized(source, target.bits)
    return [
        intrinsic(widths.TO_FLOAT, target, register, of=wide, hint="real")
        for register in wrap(registers, source, wide, lanes)
    ]


def resize_mask(registers: Registers, bits: int, wanted: int, lanes: int) -> Registers:
    """As signed lanes, since those stay all ones when they widen."""
    signed = plain("int", bits)
    registers = [reinterpret(register, unsigned(bits), signed) for register in registers]
    return wrap(registers, signed, unsigned(wanted), lanes)
