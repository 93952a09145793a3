"""Functions of s32 and s16 fixed-point numbers, with the bits of LiteRT's.

Qm.n has m whole bits and n below.
"""

import math

from acl_gen import dsl

from ...quantized import shift_away

_times = dsl.doubling_high_multiply  # the whole bits of the factors add up
_BITS_THAT_COUNT = 5  # whole ones: the exponential of -32 rounds to 0


def _fixed(value: float, whole_bits: int = 0, dtype: dsl.DType = dsl.s32) -> dsl.Value:
    return dsl.constant(min(round(value * 2 ** (dtype.bits - 1 - whole_bits)), dtype.max), dtype)


def _scale_up(x: dsl.Value, bits: int) -> dsl.Value:
    """x * 2**bits, saturated."""
    limit = x.dtype.max >> bits
    return dsl.where(x > limit, x.dtype.max, dsl.maximum(x, -limit - 1) << bits)


def _scale_down(x: dsl.Value, bits: int) -> dsl.Value:
    return shift_away(x, dsl.constant(bits, x.dtype))


def exp_of_negative(x: dsl.Value, whole_bits: int = 5) -> dsl.Value:
    """exp(x) with no whole bit, for x <= 0 with so many."""
    dtype = x.dtype
    quarter = 1 << dtype.bits - 3 - whole_bits
    remainder = (x & (quarter - 1)) - quarter
    # Taylor's series about -1/8 covers the last quarter; each higher bit of x adds a constant factor.
    near = (remainder << whole_bits) + _fixed(1 / 8, 0, dtype)
    square = _times(near, near)
    cubic = _scale_down(_times(square, square), 2) + _times(square, near)
    series = near + _scale_down(_times(cubic, _fixed(1 / 3, 0, dtype)) + square, 1)
    centre = _fixed(math.exp(-1 / 8), 0, dtype)
    result = (
        centre + _times(centre, series)
        if dtype == dsl.s32
        else dsl.saturating_add(centre, _times(centre, series))
    )
    quarters = remainder - x
    for bit in range(min(whole_bits, _BITS_THAT_COUNT) + 2):
        factor = _fixed(math.exp(-(2**bit) / 4), 0, dtype)
        result = dsl.where((quarters & (quarter << bit)) != 0, _times(result, factor), result)
    if whole_bits > _BITS_THAT_COUNT:
        result = dsl.where(x < _fixed(-(2**_BITS_THAT_COUNT), whole_bits, dtype), 0, result)
    return dsl.where(x == 0, dtype.max, result)


def _over(half: dsl.Value) -> dsl.Value:
    """1 / half with 2 whole bits, for a fraction from 1/2 up to 1."""
    one, first, slope = (_fixed(value, 2, half.dtype) for value in (1, 48 / 17, -32 / 17))
    estimate = first + _times(half, slope)
    for _ in range(3):
        estimate += _scale_up(_times(estimate, one - _times(half, estimate)), 2)
    return estimate


def reciprocal(x: dsl.Value) -> dsl.Value:
    """1 / x in Q0.31, for a u32 x from 1 up to 2 in Q1.31."""
    return _scale_up(_over((x >> 1).astype(dsl.s32)), 1)


def _two_over_one_plus_exp(x: dsl.Value, whole_bits: int) -> dsl.Value:
    """2 / (1 + exp(-|x|)) in Q2.13."""
    return _over(dsl.rounding_halving_add(exp_of_negative(dsl.where(x < 0, x, -x), whole_bits), dsl.s16.max))


def logistic(x: dsl.Value) -> dsl.Value:
    """In Q0.15, of Q3.12."""
    upper = _scale_up(_two_over_one_plus_exp(x, 3), 1)
    return dsl.where(x == 0, _fixed(0.5, 0, dsl.s16), dsl.where(x > 0, upper, dsl.s16.max - upper))


def tanh(x: dsl.Value, whole_bits: int) -> dsl.Value:
    """In Q0.15, of an s16 with so many whole bits."""
    size = _scale_up(_two_over_one_plus_exp(x, whole_bits + 1) - _fixed(1, 2, dsl.s16), 2)
    return dsl.where(x == 0, 0, dsl.where(x < 0, -size, size))


def inverse_sqrt(x: dsl.Value) -> tuple[dsl.Value, dsl.Value]:
    """(multiplier, shift) with 1 / sqrt(x) = multiplier * 2**(shift - 31), for a whole x. 0 counts as 1."""
    pairs = (dsl.leading_zeros(x) - 3) >> 1  # of bits, to bring x between 2**27 and 2**29
    normal = dsl.where(pairs < 0, x >> 2, x << (2 * dsl.maximum(pairs, 0)))
    half = _scale_down(normal >> 1, 1)
    root = _fixed(1, 3)
    for _ in range(5):
        cube = _scale_up(_times(_times(root, root), root), 6)
        root = _scale_up(_times(_fixed(1.5, 3), root) - _times(half, cube), 3)
    multiplier = _times(root, _fixed(math.sqrt(0.5))) << dsl.maximum(pairs - 11, 0)
    return dsl.where(x <= 1, dsl.s32.max, multiplier), dsl.where(x <= 1, 0, dsl.minimum(pairs - 11, 0))
