"""The types of NEON's 128-bit registers. A value with fewer bits lies in the low lanes of one."""

from __future__ import annotations

from acl_gen.dsl.dtypes import DType, f16, plain, u16
from acl_gen.dsl.graph import Node

from ..c.code import call

REGISTER_BYTES = 16

Registers = list[Node]


def held(dtype: DType) -> DType:
    """f16 is held as its bits, which needs no extension."""
    return u16 if dtype == f16 else dtype.storage


def unsigned(bits: int) -> DType:
    return plain("uint", bits)


def resized(dtype: DType, bits: int) -> DType:
    return plain(dtype.kind, bits)


def lanes_in(dtype: DType) -> int:
    return 128 // dtype.bits


def count_for(dtype: DType, lanes: int) -> int:
    """How many registers hold so many lanes."""
    return -(-lanes // lanes_in(dtype))


def register_type(dtype: DType, bits: int = 128) -> str:
    return f"{dtype.kind}{dtype.bits}x{bits // dtype.bits}_t"


def intrinsic(
    name: str, result: DType, *args: Node | int | str, of: DType | None = None, hint: str = "value"
) -> Node:
    """name_<type>(args), with the suffix of `of`, or else of the result."""
    return call(f"{name}_{of or result}", register_type(result), *args, hint=hint)


def half_intrinsic(name: str, result: DType, *args: Node | int | str, of: DType | None = None) -> Node:
    """An intrinsic that gives a 64-bit register."""
    return call(f"{name}_{of or result}", register_type(result, 64), *args, hint="low")


def reinterpret(register: Node, source: DType, target: DType) -> Node:
    if source == target:
        return register
    if register.op == "code" and register.attr.template.startswith("vreinterpretq_"):
        original = register.attr.template.split("_")[2].removesuffix("({0})")
        if original == target.name:
            return register.args[0]
        return call(f"vreinterpretq_{target}_{original}", register_type(target), *register.args, free=True)
    return call(f"vreinterpretq_{target}_{source}", register_type(target), register, free=True)


def is_from_half(register: Node, dtype: DType) -> bool:
    return register.op == "code" and register.attr.template == f"vcombine_{dtype}({{0}}, vdup_n_{dtype}(0))"


def low(register: Node, dtype: DType) -> Node:
    if is_from_half(register, dtype):
        return register.args[0]
    return call(f"vget_low_{dtype}", register_type(dtype, 64), register, free=True)


def from_half(half: Node, dtype: DType) -> Node:
    return call(f"vcombine_{dtype}", register_type(dtype), half, f"vdup_n_{dtype}(0)", hint=half.attr.hint)
