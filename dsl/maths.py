"""Transcendental functions of f32 and f16, built from the primitives so that every backend agrees.

The polynomials are minimax fits on the stated intervals. Each bound is in ULP of f32 over the whole range;
subnormal results may be zero.
"""

from __future__ import annotations

import math

from .dtypes import f32, s32, u32
from .errors import KernelError
from .functions import (
    clip,
    constant,
    doubling_high_multiply,
    function,
    isnan,
    maximum,
    minimum,
    rounded,
    trunc,
    where,
)
from .value import Operand, Value, primitive

_PAST_EXP_OF_F32 = 100  # exp of more is infinite, and of less than its negative is zero
_LOG2_E = 1 / math.log(2)
_LN2_HIGH = 0.693145751953125  # 15 bits, so that its product with an exponent is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
# Adding this rounds to a whole number n, and leaves the biased exponent of 2**n in the lowest bits.
_ROUNDER = 1.5 * 2**23 + 127
_SQRT_HALF_BITS = 0x3F3504F3
_SIGN = 0x80000000

# (e**r - 1 - r) / r**2. "Wide" is [-ln 2 / 2, ln 2], and the others stop at ln 2 / 2.
_EXP = (0.4999923, 0.16667116, 0.041890237, 0.008312457)
_EXP_WIDE = (0.5000021, 0.16667004, 0.04162259, 0.008325873, 0.0016218988)
_EXPM1 = (0.49999997, 0.16666546, 0.041667435, 0.00836626, 0.0013870654)
_EXPM1_WIDE = (0.49999997, 0.16666692, 0.04166768, 0.008327572, 0.0013851721, 0.0002303355)
# (log(1 + f) - f) / f**2 and (2 atanh(z) - 2z) / z**3, for 1 + f = (1 + z) / (1 - z) in [sqrt(1/2), sqrt(2)].
_LOG = (-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916927, -0.14309363, 0.087394275)
_ATANH = (0.6666666, 0.40000972, 0.2849877, 0.24279876)
# In r**2 on [-1, 1]: (sin(r) - r) / r**3, (cos(r) - 1) / r**2 and erf(r) / r - 1.
_SIN = (-0.16666667, 0.008333354, -0.00019842389, 2.726325e-06)
_COS = (-0.49999997, 0.041666415, -0.001388211, 2.4071975e-05)
_ERF = (0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.005187162, -0.0007997853, 7.806903e-05)
# (atan(r) - r) / r**3, in r**2 on [0, 1].
_ATAN = (
    -0.33333153,
    0.19993773,
    -0.14211056,
    0.10666004,
    -0.075522125,
    0.043211833,
    -0.01636791,
    0.0029206877,
)
# (r coth r - 1) / r**2, in r**2 for |r| <= ln 2 / 4.
_COTH = (0.33333254, -0.022134757)
# log(erfc(1 + t)) on [0, 3].
_LOG_ERFC = (-1.8496056, -2.6389627, -0.8431724, -0.041262165, 0.009452441, -0.0014806809, 8.992557e-05)
# The binary fraction 2**-23 / (2 pi).
_TURNS = (0x00000051, 0x7CC1B727, 0x220A94FE, 0x13ABE8FA, 0x9A6EE06D, 0xB14ACC9E, 0x21C820FF)


def _need_floats(*values: Value) -> None:
    for value in values:
        if value.dtype != f32:
            raise KernelError(
                f"this function takes f32 or f16, not {value.dtype}", "convert with .astype(dsl.f32)"
            )


def _horner(x: Value, coefficients: tuple[float, ...]) -> Value:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _series(r: Value, coefficients: tuple[float, ...]) -> Value:
    """r + c[0] r**2 + c[1] r**3 + ..., two terms at a time.

    Horner's rule adds each product to a constant, which costs NEON a register copy for every term.
    """
    square = rounded(r * r)
    tail = None
    for at in reversed(range(1, len(coefficients), 2)):
        pair = r * coefficients[at]
        if at + 1 < len(coefficients):
            pair = pair + square * coefficients[at + 1]
        tail = pair if tail is None else pair + square * tail
    assert tail is not None
    return r + square * coefficients[0] + square * tail


def _split(x: Value, *, highest: int | None = None) -> tuple[Value, Value]:
    """(2**n, r) with x = n ln 2 + r. For n = -127, the least allowed, the power is 0."""
    shifted = x * _LOG2_E + _ROUNDER
    if highest is not None:
        shifted = minimum(shifted, _ROUNDER + highest)
    n = shifted - _ROUNDER
    return (shifted.view(u32) << 23).view(f32), x - n * _LN2_HIGH - n * _LN2_LOW


def _with_sign_of(x: Value, magnitude: Value) -> Value:
    return (magnitude.view(u32) | x.view(u32) & _SIGN).view(f32)


@function
def exp(x: Value) -> Value:
    """e**x, within 2 ULP."""
    _need_floats(x)
    # Past 2**127 the remainder grows instead, so that the product overflows just where it should.
    scale, r = _split(maximum(x, -88.0), highest=127)
    return scale + scale * _series(r, _EXP_WIDE)


@function
def expm1(x: Value) -> Value:
    """e**x - 1, within 3 ULP."""
    _need_floats(x)
    scale, r = _split(maximum(x, -20.0), highest=127)
    return _with_sign_of(x, scale - 1 + scale * _series(r, _EXPM1_WIDE))


@function
def logistic(x: Value) -> Value:
    """1 / (1 + e**-x), within 4 ULP."""
    _need_floats(x)
    # With x = n ln 2 + r this is 2**n / (2**n + e**-r), which overflows on neither side.
    scale, r = _split(clip(x, -88.0, 20.0))
    mirrored = tuple(c if at % 2 else -c for at, c in enumerate(_EXP))  # for 1 - e**-r
    return scale / (scale - _series(r, mirrored) + 1)


@function
def tanh(x: Value) -> Value:
    """The hyperbolic tangent, within 4 ULP."""
    _need_floats(x)
    # With x = n ln 2 / 2 + r, the rule for sums joins the tanhs (2**n - 1) / (2**n + 1) and r / (r coth r).
    # Negating n scales both sides of the quotient by a power of two, so the result is exactly odd.
    x = clip(x, -10.0, 10.0)
    shifted = x * (2 * _LOG2_E) + _ROUNDER
    scale = (shifted.view(u32) << 23).view(f32)
    r = x - (shifted - _ROUNDER) * (math.log(2) / 2)
    square = rounded(r * r)
    r_coth = 1 + square * _horner(square, _COTH)
    above, below = 1 + scale, 1 - scale
    return (rounded(r * above) - r_coth * below) / (r_coth * above - rounded(r * below))


def _exponent_and_mantissa(x: Value) -> tuple[Value, Value]:
    """(n, m) with x = m * 2**n and m in [sqrt(1/2), sqrt(2)), for a finite x > 0."""
    subnormal = x < 2.0**-126
    bits = where(subnormal, x * 2.0**23, x).view(s32)
    n = bits - _SQRT_HALF_BITS >> 23
    return where(subnormal, n - 23, n).astype(f32), (bits - (n << 23)).view(f32)


def _logarithm_or_limit(x: Value, logarithm: Value) -> Value:
    return where(x > 0, where(x < math.inf, logarithm, x), where(x == 0, -math.inf, math.nan))


@function
def log(x: Value) -> Value:
    """The natural logarithm, within 2 ULP."""
    _need_floats(x)
    n, mantissa = _exponent_and_mantissa(x)
    return _logarithm_or_limit(x, _series(mantissa - 1, _LOG) + n * math.log(2))


@function
def log1p(x: Value) -> Value:
    """log(1 + x), within 3 ULP."""
    _need_floats(x)
    total = x + 1
    lost = where((total > 0) & (total < 2.0**24), (x - (total - 1)) / total, 0)
    return where(total == 1, x, log(total) + lost)


@function
def erf(x: Value) -> Value:
    """The error function, within 2 ULP."""
    _need_floats(x)
    size = minimum(abs(x), 4.0)
    near = size + size * _horner(size * size, _ERF)
    scale, r = _split(_horner(size - 1, _LOG_ERFC))
    return _with_sign_of(x, where(size < 1, near, 1 - scale - scale * _series(r, _EXPM1)))


def _quarter_turns(size: Value) -> tuple[Value, Value]:
    """(k, r) with size = k pi / 2 + r modulo 2 pi and |r| <= 1, for any finite size >= 0.

    The mantissa multiplies the 94 bits of 1 / (2 pi) that matter at this exponent, in integers.
    """
    bits = size.view(u32)
    place = (bits >> 23) - 127
    words = [constant(word, u32) for word in _TURNS]
    for skipped in (2, 1):
        skips = place & 32 * skipped != 0
        words = [where(skips, far, near) for near, far in zip(words, words[skipped:], strict=False)]
    first, second, third = (words[at] << place | words[at + 1] >> 1 >> ~place for at in range(3))
    mantissa = (bits & 0x7FFFFF | 0x800000).view(s32)
    middle, last = (second >> 1).view(s32), ((second & 1) << 30 | third >> 2).view(s32)
    carried = doubling_high_multiply(mantissa, middle)
    turn = mantissa * first.view(s32) + carried  # in units of 2**-32
    finer = mantissa * middle - (carried << 31) + doubling_high_multiply(mantissa, last)  # of 2**-63
    quarters = turn + (1 << 29) >> 30
    rest = turn - (quarters << 30)
    high = rest.astype(f32)
    low = (rest - high.astype(s32)).astype(f32) + finer.astype(f32) * 2.0**-31
    unit = 2 * math.pi / 2**32
    unit_high = float(constant(unit, f32))
    r = low * unit_high + high * (unit - unit_high) + high * unit_high
    return where(size < 1, 0, quarters), where(size < 1, size, r)


def _sine(size: Value, quarters_ahead: int) -> Value:
    quarters, r = _quarter_turns(size)
    quarters += quarters_ahead
    square = r * r
    value = where(
        quarters & 1 == 0, r + r * square * _horner(square, _SIN), 1 + square * _horner(square, _COS)
    )
    return where(size < math.inf, (value.view(s32) ^ (quarters & 2) << 30).view(f32), math.nan)


@function
def sin(x: Value) -> Value:
    """The sine of an angle of any size in radians, within 2 ULP."""
    _need_floats(x)
    return (_sine(abs(x), 0).view(u32) ^ x.view(u32) & _SIGN).view(f32)


@function
def cos(x: Value) -> Value:
    """The cosine of an angle of any size in radians, within 2 ULP."""
    _need_floats(x)
    return _sine(abs(x), 1)


def atan2(y: Operand, x: Operand) -> Value:
    """The angle of the point (x, y) in radians, from -pi to pi, within 3 ULP."""
    return _atan2(y, x)  # type: ignore[arg-type]


@function
def _atan2(y: Value, x: Value) -> Value:
    """The angle of the point (x, y), with the special cases of C's atan2."""
    _need_floats(y, x)
    across, up = abs(x), abs(y)
    # Two zeros and two infinities have no quotient.
    slope = where(across == up, where(up == 0, up, 1), minimum(across, up) / maximum(across, up))
    square = rounded(slope * slope)
    angle = slope + slope * square * _horner(square, _ATAN)
    angle = where(up > across, math.pi / 2 - angle, angle)
    return _with_sign_of(y, where(x.view(s32) < 0, math.pi - angle, angle))


@function
def rsqrt(x: Value) -> Value:
    """1 / sqrt(x), within 2 ULP."""
    _need_floats(x)
    estimate = primitive("rsqrt_estimate", x)
    # The result is estimate / sqrt(1 - miss), and miss is so small that three terms of that series do.
    miss = 1 - rounded(x * estimate) * estimate
    refined = estimate + estimate * _horner(miss, (0.5, 0.375, 0.3125)) * miss
    return where(isnan(refined), estimate, refined)  # at 0 and at infinity the estimate is exact


def _long_log(x: Value) -> tuple[Value, Value]:
    """log(x) as a sum of two floats, good to about 28 bits, for a finite x > 0."""
    n, mantissa = _exponent_and_mantissa(x)
    below, above = mantissa - 1, mantissa + 1
    inverse = 1 / above
    z = rounded(below * inverse)
    z_low = (below - z * above - z * (mantissa - (above - 1))) * inverse
    square = rounded(z * z)
    head = n * _LN2_HIGH + z * 2
    tail = n * _LN2_LOW + z_low * (2 + 2 * square) + z * square * _horner(square, _ATANH)
    tail += n * _LN2_HIGH - head + z * 2
    high = head + tail
    return high, head - high + tail


def power(x: Operand, y: Operand) -> Value:
    """x**y with the special cases of C's pow, within 8 ULP."""
    return _power(x, y)  # type: ignore[arg-type]


@function
def _power(x: Value, y: Value) -> Value:
    """x**y with the special cases of C's pow."""
    _need_floats(x, y)
    size = abs(x)
    high, low = _long_log(size)
    high = _logarithm_or_limit(size, high)
    product = rounded(y * high)
    product_low = where(abs(product) < _PAST_EXP_OF_F32, y * high - product + y * low, 0)
    scale, r = _split(maximum(product, -88.0), highest=127)
    magnitude = where((size == 1) & ~isnan(y), 1, scale + scale * _series(r + product_low, _EXP_WIDE))
    half = rounded(y * 0.5)
    odd = abs(half - trunc(half)) == 0.5
    signed = where(odd, _with_sign_of(x, magnitude), magnitude)
    undefined = (x < 0) & (x > -math.inf) & (trunc(y) != y)
    return where((y == 0) | (x == 1), 1, where(undefined, math.nan, signed))
