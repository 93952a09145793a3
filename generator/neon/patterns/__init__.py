"""Instructions that do the work of several nodes.

A pattern takes a node, and gives its registers, or None if it does not fit. To add one, give its intrinsics
a row in instructions/, write the function, and list it here under the operation at its root.
"""

from __future__ import annotations

from collections.abc import Callable

from acl_gen.dsl.graph import Node

from ..registers import Registers
from ..selector import Selector
from .dots import dot_product
from .floats import float_distance, fused_multiply_add, multiply_by_lane, native_half, rounded_multiply_add
from .halves import bf16_dot, bf16_sum, half_arithmetic
from .integers import (
    accumulation,
    count_ones,
    pair_sums,
    shift_and_narrow,
    shift_of_bytes,
    widening_multiply,
    widening_shift,
)

# The first that fits is taken.
PATTERNS: dict[str, tuple[Callable[[Selector, Node], Registers | None], ...]] = {
    "fma": (
        half_arithmetic,
        fused_multiply_add,
    ),
    "mul": (half_arithmetic, widening_multiply, multiply_by_lane),
    "abs": (float_distance,),
    "pair_sums": (pair_sums,),
    "popcount": (count_ones,),
    "and": (shift_of_bytes,),
    "shl": (widening_shift,),
    "add": (half_arithmetic, bf16_sum, rounded_multiply_add, accumulation),
    "sub": (accumulation,),
    "sdot": (dot_product,),
    "udot": (dot_product,),
    "bfdot": (bf16_dot,),
    "cast": (shift_and_narrow, native_half),
    "cast_sat": (shift_and_narrow,),
}
