"""Arithmetic on quantized elements in integers. Unless it is called fast, it gives LiteRT's bits."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from acl_gen import dsl

_SHIFT_BEFORE_A_SUM = {8: 20, 16: 15}  # by the bits of an element, as in LiteRT
Precision: TypeAlias = Literal["exact", "fast16", "fast8"]


def steps(q: dsl.Value, tensor: dsl.Tensor) -> dsl.Value:
    """How far an element is from the zero point, as s32."""
    return _narrow_steps(q, tensor.zero_point).astype(dsl.s32)


def _narrow_steps(q: dsl.Value, zero_point: dsl.Value) -> dsl.Value:
    return q.astype(dsl.s16) - zero_point.astype(dsl.s16)


def _in_steps_of(dst: dsl.Tensor, x: dsl.Value, unit: Sequence[Any]) -> tuple[dsl.Value, dsl.Value]:
    """`x`, and the f64 factor that turns it into steps of `dst`."""
    factor = math.prod(part.astype(dsl.f64) for part in unit) / dst.scale.astype(dsl.f64)
    # A factor above 1 starts with a left shift. Values that could overflow there saturate dst anyway.
    factor = dsl.minimum(factor, 2.0**28)
    limit = (2.0**29 / factor).astype(dsl.s32)
    return dsl.clip(x, -limit, limit), factor


def scaled(dst: dsl.Tensor, x: dsl.Value, *unit: Any, fast: bool = False) -> dsl.Value:
    """The element of `dst` for s32 `x` times the product of the floats in `unit`, which are not negative."""
    return dsl.requantize(*_in_steps_of(dst, x, unit), dst, rounding="fast" if fast else "double")


def leaky_relu(q: dsl.Value, src: dsl.Tensor, dst: dsl.Tensor, slope: Any) -> dsl.Value:
    x = steps(q, src)
    leak = dsl.rescale(*_in_steps_of(dst, x, [src.scale, abs(slope)]))
    below = (dsl.where(slope < 0, -leak, leak) + dst.zero_point).astype(dst.dtype, saturate=True)
    return dsl.where(x >= 0, scaled(dst, x, src.scale), below)


def prelu(src: dsl.Tensor, slope: dsl.Tensor, dst: dsl.Tensor) -> dsl.Value:
    x = steps(src[...], src)
    below = scaled(dst, x * steps(slope[...], slope), src.scale, slope.scale)
    return dsl.where(x >= 0, scaled(dst, x, src.scale), below)


def _aligned(lhs: dsl.Tensor, rhs: dsl.Tensor, sign: int, bits: int) -> tuple[dsl.Value, dsl.Value]:
    """lhs + sign * rhs in units of 2**-bits of twice the larger scale, and that doubled scale."""
    swap = rhs.scale > lhs.scale

    def ordered(left: dsl.Value, right: dsl.Value) -> tuple[dsl.Value, dsl.Value]:
        return dsl.where(swap, right, left), dsl.where(swap, left, right)

    # The input with the larger scale has a factor of exactly one half, so it needs no multiplication.
    elements, zero_points = ordered(lhs[...], rhs[...]), ordered(lhs.zero_point, rhs.zero_point)
    coarse, fine = (_narrow_steps(*pair).astype(dsl.s32) for pair in zip(elements, zero_points, strict=True))
    larger, smaller = (scale.astype(dsl.f64) for scale in ordered(lhs.scale, rhs.scale))
    coarse, fine = coarse << (bits - 1), dsl.rescale(fine << bits, smaller / (2 * larger))
    return coarse + fine if sign > 0 else dsl.where(swap, fine - coarse, coarse - fine), 2 * larger


def signed_sum(
    lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor, sign: int, precision: Precision
) -> dsl.Value:
    """The element of `dst` for lhs + sign * rhs."""
    if precision != "exact":
        return _fast_sum(lhs, rhs, dst, sign, in_bytes=precision == "fast8")
    bits = _SHIFT_BEFORE_A_SUM[dst.dtype.bits]
    total, unit = _aligned(lhs, rhs, sign, bits)
    return scaled(dst, total, unit / 2**bits)


def _fast_sum(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor, sign: int, in_bytes: bool) -> dsl.Value:
    """Two products and a bias in 16-bit lanes, with multipliers of 8 or 16 bits. The requirements keep
    the sum less than one step from the true one."""
    # Unsigned elements are moved to the signed range and back.
    middle = -dsl.s8.min if dst.dtype.kind == "uint" else 0
    x, y = ((tensor[...] ^ middle).view(dsl.s8).astype(dsl.s16) for tensor in (lhs, rhs))
    x_factor, y_factor = lhs.scale / dst.scale, rhs.scale / dst.scale * sign
    largest = dsl.maximum(x_factor, abs(y_factor))
    dsl.require(largest < 16, "an input's scale is 16 times that of dst or more; use the exact kernel")
    whole_bits = dsl.clip((largest.view(dsl.s32) >> 23) - 126, 0, 4)
    fraction_bits = (7 if in_bytes else 6) - whole_bits
    unit = (1 << fraction_bits).astype(dsl.f32)
    x_zero, y_zero, dst_zero = ((tensor.zero_point - middle).astype(dsl.f32) for tensor in (lhs, rhs, dst))
    bias = dsl.rint((dst_zero - x_zero * x_factor - y_zero * y_factor) * unit)
    if in_bytes:
        x_weight, y_weight = (dsl.rint(factor * unit).astype(dsl.s8) for factor in (x_factor, y_factor))
        x_error = abs(x_weight.astype(dsl.f32) - x_factor * unit)
        error = x_error + abs(y_weight.astype(dsl.f32) - y_factor * unit)
        dsl.require(
            (error * 128 + 1 < unit) & (abs(bias) < 2**15) & (y_weight > -128),
            "8-bit multipliers are too coarse for these scales; use the fast16 kernel",
        )
        total = x * x_weight.astype(dsl.s16) + y * y_weight.astype(dsl.s16)
    else:
        x_weight, y_weight = (dsl.rint(f * unit * 512).astype(dsl.s16) for f in (x_factor, y_factor))
        total = dsl.doubling_high_multiply(x << 6, x_weight) + dsl.doubling_high_multiply(y << 6, y_weight)
    total = dsl.rounding_shift(dsl.saturating_add(total, bias.astype(dsl.s16)), fraction_bits.astype(dsl.s16))
    return total.astype(dsl.s8, saturate=True).view(dst.dtype) ^ middle


def squared_difference(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor) -> dsl.Value:
    """For 8-bit elements."""
    difference, unit = _aligned(lhs, rhs, -1, 7)
    return scaled(dst, difference * difference, unit / 2**7, unit / 2**7)


def hard_swish(q: dsl.Value, src: dsl.Tensor, dst: dsl.Tensor) -> tuple[dsl.Value, dsl.Value]:
    """For 8-bit elements, in 16-bit fractions. Also gives whether the scales allow that."""

    def fraction_and_exponent(factor: dsl.Value) -> tuple[dsl.Value, dsl.Value]:
        multiplier, exponent = dsl.fixed_point(factor)
        return dsl.rounding_shift(multiplier, 16).astype(dsl.s16, saturate=True), exponent

    def doubled(x: dsl.Value, times: dsl.Value) -> dsl.Value:
        return (x.astype(dsl.s32) << dsl.clip(times, 0, 15)).astype(dsl.s16, saturate=True)

    def halved(x: dsl.Value, times: dsl.Value) -> dsl.Value:
        return dsl.rescale(x.astype(dsl.s32), 1 / (1 << dsl.clip(times, 0, 30)).astype(dsl.f32), "single")

    x, fine_scale = _narrow_steps(q, src.zero_point) << 7, src.scale / 128
    out_fraction, out_exponent = fraction_and_exponent(fine_scale / dst.scale)
    gate_fraction, gate_exponent = fraction_and_exponent(fine_scale / (3 / 32768))
    gate = dsl.doubling_high_multiply(doubled(x, gate_exponent - 1), gate_fraction)
    gate = (halved(doubled(gate, dsl.minimum(gate_exponent, 1)), -gate_exponent) + 32768) >> 1
    product = gate * dsl.doubling_high_multiply(x, out_fraction).astype(dsl.s32)
    result = halved(dsl.truncate_divide(product, 32768), -out_exponent) + dst.zero_point
    return result.astype(dst.dtype, saturate=True), out_exponent <= 0
