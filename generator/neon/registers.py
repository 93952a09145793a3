"""NEON's 128-bit registers, and calls of intrinsics. A value with fewer bits lies in the low lanes."""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl.dtypes import DType, as_dtype, f16, plain, u16
from acl_gen.dsl.graph import Node

from ..c.code import call
from .instructions.arithmetic import UNDEFINED_ON_OVERFLOW
from .instructions.lanes import COMBINE, LOW_HALF, REINTERPRET, REPEAT_IN_HALF
from .instructions.rows import Instruction

REGISTER_BITS = 128
REGISTER_BYTES = REGISTER_BITS // 8

Registers = list[Node]
Operand = Node | int | str  # a number or a string is written as it is

# By the text of a reinterpretation, the type that its operand has.
_REINTERPRETED_FROM = {
    f"{each.name}({{0}})": as_dtype(source) for (_, source), each in REINTERPRET.intrinsics.items()
}


def held(dtype: DType) -> DType:
    """f16 is held as its bits, which needs no extension."""
    return u16 if dtype == f16 else dtype.storage


def unsigned(bits: int) -> DType:
    return plain("uint", bits)


def resized(dtype: DType, bits: int) -> DType:
    return plain(dtype.kind, bits)


def lanes_in(dtype: DType) -> int:
    return REGISTER_BITS // dtype.bits


def count_for(dtype: DType, lanes: int) -> int:
    """How many registers hold so many lanes."""
    return -(-lanes // lanes_in(dtype))


def in_pairs(registers: Sequence[Node]) -> list[tuple[Node, Node]]:
    """The first two, the next two, and so on. An odd one at the end is paired with itself."""
    seconds = [*registers[1::2], registers[-1]]
    return list(zip(registers[::2], seconds, strict=False))


def register_type(dtype: DType) -> str:
    return f"{dtype.kind}{dtype.bits}x{lanes_in(dtype)}_t"


def half_type(dtype: DType) -> str:
    return f"{dtype.kind}{dtype.bits}x{lanes_in(dtype) // 2}_t"


def group_type(dtype: DType, registers: int) -> str:
    return f"{dtype.kind}{dtype.bits}x{lanes_in(dtype)}x{registers}_t"


def intrinsic(
    instruction: Instruction,
    result: DType,
    *args: Operand,
    of: DType | None = None,
    ctype: str | None = None,
    hint: str = "value",
    free: bool = False,
) -> Node:
    """A call of the instruction's intrinsic for operands of the type `of`, or else of the result's type.

    It gives a whole register, unless `ctype` says otherwise.
    """
    name, feature = instruction.of(of or result, result)
    return call(name, ctype or register_type(result), *args, hint=hint, free=free, feature=feature)


def half_intrinsic(
    instruction: Instruction, result: DType, *args: Operand, of: DType | None = None, hint: str = "low"
) -> Node:
    """An intrinsic that gives half a register."""
    return intrinsic(instruction, result, *args, of=of, ctype=half_type(result), hint=hint)


def wrapping_intrinsic(instruction: Instruction, dtype: DType, *args: Operand, hint: str) -> Node:
    """For a result that may overflow. Where that would be undefined, the lanes are taken as unsigned."""
    if dtype.kind != "int" or instruction not in UNDEFINED_ON_OVERFLOW:
        return intrinsic(instruction, dtype, *args, hint=hint)
    bits = unsigned(dtype.bits)
    operands = [reinterpret(arg, dtype, bits) if isinstance(arg, Node) else arg for arg in args]
    return reinterpret(intrinsic(instruction, bits, *operands, hint=hint), bits, dtype)


def reinterpret(register: Node, source: DType, target: DType) -> Node:
    """Two reinterpretations in a row become one, or none."""
    if source == target:
        return register
    if register.op == "code" and register.attr.template in _REINTERPRETED_FROM:
        register, source = register.args[0], _REINTERPRETED_FROM[register.attr.template]
        if source == target:
            return register
    return intrinsic(REINTERPRET, target, register, of=source, free=True)


def from_half(half: Node, dtype: DType) -> Node:
    """A register whose high half is zero."""
    return intrinsic(COMBINE, dtype, half, _zero_half(dtype), hint=half.attr.hint)


def is_from_half(register: Node, dtype: DType) -> bool:
    if register.op != "code" or not COMBINE.takes(dtype):
        return False
    return bool(register.attr.template == f"{COMBINE.of(dtype).name}({{0}}, {_zero_half(dtype)})")


def _zero_half(dtype: DType) -> str:
    return f"{REPEAT_IN_HALF.of(dtype).name}(0)"


def low(register: Node, dtype: DType) -> Node:
    if is_from_half(register, dtype):
        return register.args[0]
    return intrinsic(LOW_HALF, dtype, register, ctype=half_type(dtype), free=True)
