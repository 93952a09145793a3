"""The exact remainder of two floats, and the floor of their exact quotient."""

import math

from acl_gen import dsl
from acl_gen.dsl.ops.common import binary
from acl_gen.dsl.ops.common.elements import BINARY
from acl_gen.dsl.ops.common.types import FLOATS

_FRACTION_BITS = 23
_SIGN = 0x80000000
_SQUARINGS = 4  # an exponent has 8 bits; the other four make the first power directly


def _mantissa_and_exponent(size: dsl.Value) -> tuple[dsl.Value, dsl.Value]:
    """Integers (m, e) with size = m * 2**(e - 150)."""
    bits = size.view(dsl.s32)
    exponent = dsl.maximum(bits >> _FRACTION_BITS, 1)
    return bits - (exponent - 1 << _FRACTION_BITS), exponent


def _product_modulo(a: dsl.Value, b: dsl.Value, modulus: dsl.Value) -> dsl.Value:
    """An integer within about modulus / 2 of zero that differs from a * b by a multiple of the modulus.

    Floats estimate the multiple. The rest is small, so it is exact although both products wrap.
    """
    inverse = 1 / modulus.astype(dsl.f32)
    rest = a * b - dsl.rint(a.astype(dsl.f32) * b.astype(dsl.f32) * inverse).astype(dsl.s32) * modulus
    return rest - dsl.rint(rest.astype(dsl.f32) * inverse).astype(dsl.s32) * modulus


@dsl.function
def exact_remainder(a: dsl.Value, b: dsl.Value) -> dsl.Value:
    """C's fmod: the remainder with the sign of a."""
    dividend, dividend_exponent = _mantissa_and_exponent(abs(a))
    modulus, exponent = _mantissa_and_exponent(abs(b))
    # The remainder of the mantissas is dividend * 2**gap modulo the modulus. The power comes by squaring.
    gap = dividend_exponent - exponent
    one = dsl.constant(1, dsl.s32)
    power = _product_modulo(one, one << (gap >> _SQUARINGS), modulus)
    for bit in reversed(range(_SQUARINGS)):
        power = _product_modulo(power, power << (gap >> bit & 1), modulus)
    rest = _product_modulo(dividend, power, modulus)
    rest = dsl.where(rest < 0, rest + modulus, rest)
    size = rest.astype(dsl.f32) * 2.0**-_FRACTION_BITS * (exponent << _FRACTION_BITS).view(dsl.f32)
    signed = (size.view(dsl.u32) | a.view(dsl.u32) & _SIGN).view(dsl.f32)
    is_defined = (abs(a) < math.inf) & (abs(b) > 0)
    return dsl.where(is_defined, dsl.where(abs(a) < abs(b), a, signed), math.nan)


def _signs_differ(a: dsl.Value, b: dsl.Value) -> dsl.Value:
    return (a < 0) & (b > 0) | (a > 0) & (b < 0)


@dsl.kernel(operands=BINARY, dtypes=FLOATS, name="remainder")
def _remainder(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor, floored: bool = False) -> None:
    a, b = lhs[...], rhs[...]
    rest = exact_remainder(a, b)
    dst[...] = dsl.where(_signs_differ(rest, b), rest + b, rest) if floored else rest


@dsl.kernel(operands=BINARY, dtypes=FLOATS, name="floor_divide")
def _floor_divide(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor) -> None:
    a, b = lhs[...], rhs[...]
    whole = dsl.floor(a / b)
    # The quotient may have been rounded up to a whole number. The product is fused, so the rest tells.
    rest = a - whole * b
    too_high = _signs_differ(rest, b) & (abs(whole) < math.inf)
    dst[...] = dsl.where(too_high, whole + dsl.minimum(dsl.floor(rest / b), -1), whole)


@dsl.operator()
def remainder(plan: dsl.Plan, lhs: dsl.View, rhs: dsl.View, *, floored: bool = False) -> None:
    """With broadcasting. It has the sign of lhs, or if `floored` that of rhs."""
    plan.launch(_remainder, lhs, rhs, binary.output(plan, lhs, rhs), floored=floored)


@dsl.operator()
def floor_divide(plan: dsl.Plan, lhs: dsl.View, rhs: dsl.View) -> None:
    """The floor of the exact lhs / rhs, with broadcasting."""
    plan.launch(_floor_divide, lhs, rhs, binary.output(plan, lhs, rhs))
