"""Patterns of float arithmetic."""

from __future__ import annotations

import numpy as np

from acl_gen.dsl.dtypes import f16, f32, u16
from acl_gen.dsl.graph import Node, walk

from ...c.scalar import HINTS
from ...lower.ir.values import splat
from ..instructions import arithmetic
from ..primitives import INSTRUCTIONS
from ..registers import Registers, intrinsic, reinterpret
from ..selector import Selector
from .operands import converted, repeated_lane, splat_last

_COMMUTE_WITH_ROUNDING = ("min", "max", "abs", "neg")
# On f16 operands, rounding these to f32 and then to f16 gives what rounding them once does.
_SAFE_TO_ROUND_TWICE = ("add", "sub", "mul", "div", "sqrt")


def fused_multiply_add(neon: Selector, node: Node) -> Registers | None:
    first, second, addend = node.args
    subtracts = (first.op == "neg") != (second.op == "neg")
    a, b = splat_last(factor.args[0] if factor.op == "neg" else factor for factor in (first, second))
    if lane := repeated_lane(neon, b):
        instruction = arithmetic.FUSED_SUBTRACT_BY_LANE if subtracts else arithmetic.FUSED_ADD_BY_LANE
        return neon.lanewise(instruction, node.dtype, addend, a, last=lane, hint="sum")
    if b.op == "splat" and b.args[0].op == "load" and not subtracts:
        scalar = neon.scalar(b.args[0])
        return neon.lanewise(
            arithmetic.FUSED_ADD_BY_SCALAR, node.dtype, addend, a, last=(scalar,), hint="sum"
        )
    instruction = arithmetic.FUSED_SUBTRACT if subtracts else arithmetic.FUSED_ADD
    return neon.lanewise(instruction, node.dtype, addend, a, b, hint="sum")


def rounded_multiply_add(neon: Selector, node: Node) -> Registers | None:
    """Armv7 has one instruction for a product and its sum that rounds both."""
    for total, product in (node.args, node.args[::-1]) if neon.cpu.is_32_bit and node.dtype == f32 else ():
        if product.op == "mul":
            a, b = splat_last(product.args)
            if lane := repeated_lane(neon, b):
                return neon.lanewise(arithmetic.ROUNDED_ADD_BY_LANE, f32, total, a, last=lane, hint="sum")
            return neon.lanewise(arithmetic.ROUNDED_ADD, f32, total, a, b, hint="sum")
    return None


def multiply_by_lane(neon: Selector, node: Node) -> Registers | None:
    value, factor = splat_last(node.args)
    if neon.has(arithmetic.MULTIPLY_BY_LANE, node.dtype) and (lane := repeated_lane(neon, factor)):
        return neon.lanewise(arithmetic.MULTIPLY_BY_LANE, node.dtype, value, last=lane, hint="product")
    return None


def float_distance(neon: Selector, node: Node) -> Registers | None:
    (difference,) = node.args
    if not node.dtype.is_float or difference.op != "sub":
        return None
    return neon.lanewise(
        arithmetic.ABSOLUTE_DIFFERENCE, node.dtype, *neon.arguments(difference), hint="distance"
    )


def native_half(neon: Selector, node: Node) -> Registers | None:
    """f16 instructions, where they round just as f32 arithmetic and one conversion do."""
    (value,) = node.args
    instruction = INSTRUCTIONS.get(value.op)
    if node.dtype != f16 or value.dtype != f32 or instruction is None or not neon.has(instruction, f16):
        return None
    rounds_alike = value.op in _COMMUTE_WITH_ROUNDING or (
        value.op in _SAFE_TO_ROUND_TWICE and all(map(_is_half, value.args))
    )
    if not rounds_alike:
        return None
    registers = []
    for bits in neon.side_by_side(*map(_rounded_to_half, value.args)):
        operands = [reinterpret(register, u16, f16) for register in bits]
        result = intrinsic(instruction, f16, *operands, hint=HINTS.get(value.op, "value"))
        registers.append(reinterpret(result, f16, u16))
    return registers


def _is_half(value: Node) -> bool:
    """Whether an f32 value is exactly an f16."""
    reached = [value, *(arg for node in walk([value], _keeps_halves) for arg in node.args)]
    return all(_keeps_halves(node) or _is_half_itself(node) for node in reached)


def _keeps_halves(node: Node) -> bool:
    return node.op == "splat" or node.op in _COMMUTE_WITH_ROUNDING


def _is_half_itself(node: Node) -> bool:
    if node.op == "const":
        with np.errstate(over="ignore"):
            return bool(node.array.astype(np.float16) == node.array)
    return _is_widened_half(node)


def _is_widened_half(node: Node) -> bool:
    return node.op == "cast" and node.args[0].dtype == f16


def _rounded_to_half(node: Node) -> Node:
    if node.op == "splat":
        return splat(_rounded_to_half(node.args[0]), node.lanes)
    return node.args[0] if _is_widened_half(node) else converted(node, f16)
