"""The primitive operations, each defined by what it gives in numpy. Every target matches these bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import Array, DType


def _fma(a: Array, b: Array, c: Array) -> Array:
    product = a.astype(np.float64) * b
    total = np.asarray(product + c)
    # Rounding the f64 sum to odd keeps the second rounding, to f32, from being a double one.
    tail = total - product
    error = (product - (total - tail)) + (c - tail)
    inexact_even = np.isfinite(total) & (error != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(inexact_even, np.nextafter(total, np.copysign(np.inf, error)), total)


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    return (a - np.fmod(a, b)) // b


def _extreme(pick: np.ufunc, negative_zero_wins: bool) -> Callable[[Array, Array], Any]:
    def extreme(a: Array, b: Array) -> Any:
        if a.dtype.kind != "f":
            return pick(a, b)
        return np.where(a == b, np.where(np.signbit(a) == negative_zero_wins, a, b), pick(a, b))

    return extreme


def _round_away(a: Array) -> Array:
    whole = np.trunc(a)
    return np.where(np.abs(a - whole) >= 0.5, whole + np.sign(a), whole)


def _saturating(combine: np.ufunc) -> Callable[[Array, Array], Any]:
    def saturating(a: Array, b: Array) -> Any:
        wide, limits = object if a.itemsize == 8 else np.int64, np.iinfo(a.dtype)
        exact = np.asarray(combine(a.astype(wide), b.astype(wide)), wide)
        return np.clip(exact, limits.min, limits.max)

    return saturating


def _doubling_high(a: Array, b: Array) -> Any:
    bits = 8 * a.itemsize
    return np.minimum((a.astype(np.int64) * b + (1 << bits - 2)) >> bits - 1, np.iinfo(a.dtype).max)


def _shift_round(a: Array, count: Array) -> Any:
    return (a >> count) + np.where(count > 0, (a >> np.maximum(count, 1) - 1) & 1, 0).astype(a.dtype)


def _leading_zeros(a: Array) -> Any:
    return 8 * a.itemsize - np.frexp(a.view(f"u{a.itemsize}").astype(np.float64))[1]


def _popcount(a: Array) -> Any:
    return sum((a >> bit) & 1 for bit in range(8 * a.itemsize))


def _rsqrt_estimate(a: Array) -> Any:
    """Arm's: 1 / sqrt of the middle of the numbers that share a's first 8 bits, rounded to 9 bits."""
    fraction, exponent = np.frexp(a.astype(np.float64))
    middle = np.ldexp((np.floor(fraction * 256) + 0.5) / 256, exponent)
    fraction, exponent = np.frexp(1 / np.sqrt(middle))
    return np.where(a == 0, 1 / a, np.ldexp(np.rint(fraction * 512) / 512, exponent))


def _join(*parts: Array) -> Any:
    size = parts[0].itemsize
    return sum(part.view(f"u{size}").astype(np.uint64) << 8 * size * at for at, part in enumerate(parts))


def _bf16_dot(a: Array, b: Array) -> Any:
    def real(word: Array, at: int) -> Array:
        return np.asarray((word >> at).astype(np.uint32) << 16).view(np.float32)

    return sum(real(a, at) * real(b, at) for at in range(0, 8 * a.itemsize, 16))


def _f16_dot(a: Array, b: Array) -> Any:
    def real(word: Array, at: int) -> Array:
        return np.asarray(word >> at).astype(np.uint16).view(np.float16).astype(np.float32)

    return real(a, 0) * real(b, 0) + real(a, 16) * real(b, 16)


def _dot(byte: type[np.integer[Any]]) -> Callable[[Array, Array], Any]:
    def dot(a: Array, b: Array) -> Any:
        shifts = range(0, 8 * a.itemsize, 8)
        return sum((a >> at).astype(byte).astype(np.int32) * (b >> at).astype(byte) for at in shifts)

    return dot


# Integers wrap. Integer division truncates, and gives 0 for a zero divisor. Shift counts are below the
# type's width. min and max propagate NaN and put -0 below +0.
MEANING: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "fma": _fma,
    "neg": np.negative,
    "abs": np.abs,
    "min": _extreme(np.minimum, True),
    "max": _extreme(np.maximum, False),
    "sqrt": np.sqrt,
    "rsqrt_estimate": _rsqrt_estimate,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "round_away": _round_away,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "shr_round": _shift_round,
    "add_sat": _saturating(np.add),
    "sub_sat": _saturating(np.subtract),
    "doubling_high": _doubling_high,
    "absolute_difference": lambda a, b: np.maximum(a, b) - np.minimum(a, b),
    "halving_add": lambda a, b: (a & b) + ((a ^ b) >> 1),  # (a + b) >> 1, which cannot overflow
    "rounding_halving_add": lambda a, b: (a | b) - ((a ^ b) >> 1),  # (a + b + 1) >> 1
    "clz": _leading_zeros,
    "popcount": _popcount,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "select": np.where,
    "join": _join,  # bytes, or pairs of them, as one word, the first lowest
    "sdot": _dot(np.int8),  # the s32 sum of the products of two words' bytes
    "udot": _dot(np.uint8),
    "bfdot": _bf16_dot,  # likewise of bf16, in f32. As in any sum of floats, the last bit is free
    "hdot": _f16_dot,  # likewise of f16
}

CONVERSIONS = ("cast", "cast_sat", "bitcast")


def _convert(op: str, dtype: DType, a: Array) -> Any:
    if op == "bitcast":
        return a.view(dtype.numpy)
    if a.dtype.kind == "f" and dtype.is_integer:
        whole = np.trunc(np.nan_to_num(a.astype(np.float64)))
        over = whole >= float(dtype.max)
        inside = np.where(over, 0, np.maximum(whole, dtype.min)).astype(dtype.numpy)
        return np.where(over, dtype.numpy.type(dtype.max), inside)
    if op == "cast_sat":
        limits = np.iinfo(a.dtype)
        return np.clip(a, max(dtype.min, limits.min), min(dtype.max, limits.max))
    return a


def compute(op: str, dtype: DType, *args: Array) -> Array:
    """One primitive on arrays. `cast` wraps between integers; from a float it truncates and saturates."""
    with np.errstate(all="ignore"):
        result = _convert(op, dtype, *args) if op in CONVERSIONS else MEANING[op](*args)
        return np.asarray(result).astype(dtype.numpy, copy=False)
