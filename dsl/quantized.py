"""Quantization, and fixed-point scaling that gives the bits of LiteRT's reference kernels."""

from __future__ import annotations

from typing import Literal, get_args

from . import reductions
from .dtypes import DType, boolean, f32, f64, s16, s32, s64, u32
from .errors import KernelError
from .functions import (
    clip,
    constant,
    doubling_high_multiply,
    floor,
    maximum,
    minimum,
    rint,
    round_away,
    rounding_shift,
    saturating_add,
    where,
)
from .graph import Node
from .recorder import recorder
from .reductions import axis
from .tensor import Tensor
from .value import Operand, Value

_SHORT_FORM_FACTORS = 2.0**-22, 0.25  # those for which `_round_short` is defined
Ties = Literal["away", "even"]
Rounding = Literal["double", "single", "fast"]


def _check_choice(keyword: str, given: str, choices: object) -> None:
    if given not in get_args(choices):
        raise KernelError(f"{keyword} is {given!r}", f"use one of {', '.join(get_args(choices))}")


def dequantize(q: Value, tensor: Tensor) -> Value:
    """The f32 that an element of `tensor` stands for. An element of a plain tensor is returned as it is."""
    if not tensor.dtype.is_quantized:
        return q
    return (q.astype(s32) - tensor.zero_point).astype(f32) * tensor.scale


def quantize(real: Value, tensor: Tensor, ties: Ties = "away") -> Value:
    """The nearest element of `tensor`, saturated. NaN gives the zero point."""
    _check_choice("ties", ties, Ties)
    if not tensor.dtype.is_quantized:
        return real.astype(tensor.dtype)
    steps = (round_away if ties == "away" else rint)(real.astype(f32) / tensor.scale).astype(s32)
    return offset(steps, tensor.zero_point, tensor.dtype)


def offset(steps: Value, zero_point: Value, dtype: DType) -> Value:
    """s32 `steps` plus the zero point, saturated to `dtype`."""
    narrow = s16 if dtype.bits == 8 else s32
    moved = saturating_add(steps.astype(narrow, saturate=True), zero_point.astype(narrow))
    return moved.astype(dtype, saturate=True)


def fixed_point(factor: Value, max_shift: int = 30) -> tuple[Value, Value]:
    """The s32 pair (multiplier, shift) with factor = multiplier * 2**(shift - 31), for a factor >= 0."""
    bits = factor.astype(f64).view(s64)
    mantissa = rounding_shift(bits & (1 << 52) - 1 | 1 << 52, 22)
    carry = mantissa >> 31
    shift = (bits >> 52) - 1022 + carry
    underflows = shift < -31
    return where(underflows, 0, mantissa >> carry).astype(s32), where(
        underflows, 0, minimum(shift, max_shift)
    ).astype(s32)


def _as_factor(factor: Operand) -> Value:
    return factor if isinstance(factor, Value) else constant(factor, f64)


def rescale(
    x: Value, factor: Operand, rounding: Rounding = "double", *, signed: Value | bool = True
) -> Value:
    """s32 `x` times a real factor, as s32.

    "double" is a doubling high multiply, then a shift with ties away from zero. "single" rounds the f64
    product once, ties away, for results below 2**22, and takes an s64 too. "fast" may be one step from
    either. Where `signed` is false, a result below zero may be one step too high, which costs less and suits
    a ReLU.
    """
    _check_choice("rounding", rounding, Rounding)
    factor = _as_factor(factor)
    if rounding == "single":
        return _round_once(x, factor)
    multiplier, shift = fixed_point(factor)
    if rounding == "fast":
        left, multiplier = maximum(shift, 0), rounding_shift(multiplier, maximum(-shift, 0))
        recorder().name(left=left.node, multiplier=multiplier.node)
        return doubling_high_multiply(x << left, multiplier)
    return multiply_fixed(x, multiplier, shift, signed=signed)


def multiply_fixed(x: Value, multiplier: Value, shift: Value, *, signed: Value | bool = True) -> Value:
    """x * multiplier * 2**(shift - 31), rounded twice."""
    left, right = maximum(shift, 0), maximum(-shift, 0)
    recorder().name(left=left.node, right=right.node, multiplier=multiplier.node)
    return shift_away(doubling_high_multiply(x << left, multiplier), right, signed)


def shift_away(x: Value, count: Value, signed: Value | bool = True) -> Value:
    """x / 2**count, to nearest with ties away from zero, for x above the lowest of its type."""
    ties_down = where((count > 0) & signed, -1, 0).astype(x.dtype)
    return rounding_shift(x + ((x & ties_down) >> x.dtype.bits - 1), count)


def rescale_wide(x: Value, factor: Value) -> Value:
    """s64 `x` times the first 15 bits of a factor, rounded once with ties up."""
    multiplier, shift = fixed_point(factor, max_shift=14)
    short = minimum(rounding_shift(multiplier, 16), s16.max).astype(s64)
    return rounding_shift(x * short, (15 - shift).astype(s64)).astype(s32, saturate=True)


def wide_sum(product: Value, axes: reductions.Axes, largest: Value) -> Value:
    """The s64 sum of s32 terms. It is taken in s32 where the generator finds that `largest` fits that."""
    fits = Value(Node("known", boolean, ((largest <= s32.max).node,)))
    return where(fits, reductions.sum(product, axes).astype(s64), reductions.sum(product.astype(s64), axes))


def _round_once(x: Value, factor: Value) -> Value:
    """round_away(f64(x) * factor) in 32-bit lanes, since a GPU may have no f64.

    An f32 product finds the nearest tie. The factor's 53 bits are three f32 parts, so fused multiply-adds
    then tell on which side of that tie the exact product lies: near it they cancel, and lose nothing.
    For an x beyond 2**24 they are no longer exact, but still good to 46 bits.
    """
    factor = minimum(factor.astype(f64), 2.0**30)
    first = factor.astype(f32)
    rest = factor - first.astype(f64)
    second = rest.astype(f32)
    third = (rest - second.astype(f64)).astype(f32)
    high = x.astype(f32)
    low = (x - high.astype(x.dtype)).astype(f32)
    below = floor(high * first)
    tie = below + 0.5
    beyond = high * first - tie + low * first + high * second + high * third
    # An f64 product that falls short of the tie by up to half an ulp is rounded onto it.
    binade = ((tie.view(u32) - 1) & 0xFF800000).view(f32)
    return where(beyond + binade * (2.0**-53 + 2.0**-76) > 0, below + 1, below).astype(s32)


def _round_short(x: Value, factor: Value) -> Value:
    """x times the first 31 bits of a factor below 1/2, rounded once with ties up."""
    multiplier, shift = fixed_point(factor)
    right = maximum(-shift, 0)
    recorder().name(multiplier=multiplier.node, right=right.node)
    return rounding_shift((x.astype(s64) * multiplier.astype(s64) >> 31).astype(s32), right)


def _short_form_agrees(factor: Value, lowest: Value) -> Value:
    """Whether the generator can show that `_round_short` gives the single rounding, for 256 results from
    `lowest`. Both rise with x, so it is enough that they agree on either side of each step."""
    factor, step, side = factor.astype(f64), axis(256, "step"), axis(3, "side")
    x = (rint(((lowest + step).astype(f64) + 0.5) / factor) + side.astype(f64) - 1).astype(s32)
    agrees = _round_short(x, factor) == round_away(x.astype(f64) * factor).astype(s32)
    least, highest = _SHORT_FORM_FACTORS
    everywhere = (
        (reductions.min(agrees.astype(s32), (step, side)) == 1) & (factor < highest) & (factor > least)
    )
    return Value(Node("known", boolean, (everywhere.node,)))


def requantize(
    total: Value,
    factor: Operand,
    tensor: Tensor,
    low: Operand | None = None,
    high: Operand | None = None,
    rounding: Rounding = "double",
) -> Value:
    """An s32 sum times `factor`, as an element of `tensor`, held to the s32 bounds [low, high]."""
    dtype, zero_point, factor = tensor.dtype, tensor.zero_point, _as_factor(factor)
    low = clip(zero_point * 0 + (dtype.min if low is None else low), dtype.min, dtype.max)
    high = clip(zero_point * 0 + (dtype.max if high is None else high), dtype.min, dtype.max)
    steps = rescale(total, factor, rounding, signed=low < zero_point)
    if rounding == "single" and dtype.bits == 8:
        steps = where(_short_form_agrees(factor, low - zero_point), _round_short(total, factor), steps)
    return clip(offset(steps, zero_point, dtype), low.astype(dtype), high.astype(dtype))
