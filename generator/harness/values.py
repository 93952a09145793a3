"""The values that inputs are filled with."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from acl_gen.dsl import Between, DType, Error
from acl_gen.dsl.dtypes import Array

_SHARE_OF_TIES = 0.75
_SHARE_KEPT_IN_A_RANGE = 0.75  # the others are drawn from all of it
# Ordinary values are never equal, never all tiny, and seldom all of one sign.
FLAVOURS = ("ties", "small", "positive", "negative")
_TINY = 2.0**-60
_SHARE_AT_AN_END = 0.05
_SMALL_SCALE = 2.0**-9  # the squares are then about as large as the usual epsilons
# With inputs beyond these, a kernel may well overflow where its reference does not.
_MAX_FLOAT_LANDMARK, _MAX_INTEGER_LANDMARK = 1000, 1 << 16


def ordinary(shape: tuple[int, ...], dtype: DType, rng: np.random.Generator) -> Array:
    """Floats within 4 of zero. Bytes are any; wider integers are of all sizes up to 15 bits."""
    if dtype.is_float:
        return np.asarray(rng.uniform(-4, 4, shape), dtype.numpy)
    if dtype.bits == 8 or dtype.is_quantized:
        return _any_integers(shape, dtype, rng)
    wide = rng.integers(max(dtype.min, -(1 << 15)), 1 << 15, shape)
    return np.asarray(wide >> rng.integers(0, 14, shape), dtype.numpy)


def special(shape: tuple[int, ...], dtype: DType, rng: np.random.Generator, summed: bool = False) -> Array:
    """Ordinary values with the awkward ones among them.

    Floats that are `summed` get few, and no huge ones, whose sum overflows in some orders and not in others.
    """
    if dtype.is_float:
        limits = np.finfo(dtype.numpy)
        sizes = [0, 0.5, 1, 1.5, 2.5, 20, np.inf, np.nan, limits.smallest_normal, limits.smallest_subnormal]
        sizes += [] if summed else [1e-4, 88.5, 200, limits.max, min(3e9, float(limits.max) / 2)]
        pool = np.array([*sizes, *(-size for size in sizes)], dtype.numpy)
        base = ordinary(shape, dtype, rng)
    else:
        edges = [dtype.min, dtype.min + 1, max(dtype.min, -1), 0, 1, dtype.max - 1, dtype.max]
        pool, base = np.array(edges, dtype.numpy), _any_integers(shape, dtype, rng)
    return np.where(rng.random(shape) < (0.05 if summed else 0.3), rng.choice(pool, shape), base)


def without_tiny(values: Array) -> Array:
    """With a larger f32 in the place of each whose square is subnormal."""
    if values.dtype != np.float32 or not (is_tiny := (values != 0) & (abs(values) < _TINY)).any():
        return values
    return np.where(is_tiny, np.copysign(_TINY, values), values).astype(np.float32)


def flavoured(
    shape: tuple[int, ...], dtype: DType, rng: np.random.Generator, flavour: str, landmarks: Iterable[float]
) -> Array:
    """Values of one of the FLAVOURS. The `landmarks` are what the kernel may compare them with."""
    values = ordinary(shape, dtype, rng)
    if flavour == "ties":
        return np.where(
            rng.random(shape) < _SHARE_OF_TIES, rng.choice(_ties(dtype, landmarks), shape), values
        )
    if flavour == "small":
        return np.asarray(values * _SMALL_SCALE if dtype.is_float else values % 3, dtype.numpy)
    if dtype.is_float:
        return np.asarray(abs(values) if flavour == "positive" else -abs(values))
    # Integers take the upper or the lower half of their type.
    middle = dtype.numpy.type((dtype.min + dtype.max + 1) // 2 if dtype.bits == 8 else 0)
    is_upper = values >= middle
    keeps = is_upper == (flavour == "positive") if dtype.min < 0 or dtype.bits == 8 else True
    return np.where(keeps, values, ~values)


def _ties(dtype: DType, landmarks: Iterable[float]) -> Array:
    """So few values that many are equal: round ones, and those at and beyond the landmarks."""
    limit = _MAX_FLOAT_LANDMARK if dtype.is_float else _MAX_INTEGER_LANDMARK
    marks = {mark for mark in landmarks if abs(mark) <= limit}
    numbers = {0, 1, 2, *marks, *(1.5 * mark for mark in marks)}
    if dtype.is_float:
        numbers |= {0.5, 1.5, 2.5}
    else:
        numbers = {int(number) + step for number in numbers for step in (-1, 0, 1)}
    signed = sorted(numbers | {-number for number in numbers})
    return np.array([n for n in signed if dtype.is_float or dtype.min <= n <= dtype.max], dtype.numpy)


def confined(values: Array, between: Between, dtype: DType, rng: np.random.Generator) -> Array:
    """Values inside the range: most of those given that are, and others from all over it and at its ends."""
    low, high = _ends(between, dtype)
    if low > high:
        raise Error(f"no value of {dtype} is {between}; correct the operand's between=")
    if not dtype.is_float:
        reach = abs(ordinary(values.shape, dtype, rng).astype(object))
        others = rng.integers(int(low), int(high), values.shape, dtype.numpy, endpoint=True)
    else:
        reach = abs(ordinary(values.shape, dtype, rng).astype(np.float64))
        share = rng.random(values.shape)
        others = np.asarray((1 - share) * float(low) + share * float(high))
    if between.high == math.inf:
        others = np.asarray(max(low, 0) + reach)
    elif between.low == -math.inf:
        others = np.asarray(min(high, 0) - reach)
    others = np.asarray(np.clip(others, low, high)).astype(dtype.numpy)
    for end, declared in ((low, between.low), (high, between.high)):
        if math.isfinite(declared):
            others[rng.random(values.shape) < _SHARE_AT_AN_END] = end
    exact = values.astype(np.float64) if dtype.is_float else values
    keeps = (
        (exact >= between.low) & (exact <= between.high) & (rng.random(values.shape) < _SHARE_KEPT_IN_A_RANGE)
    )
    return np.where(keeps, values, others)


def _ends(between: Between, dtype: DType) -> tuple[float, float]:
    """The lowest and the highest finite value of the type that lie in the range."""
    if not dtype.is_float:
        return math.ceil(max(between.low, dtype.min)), math.floor(min(between.high, dtype.max))
    largest, number = float(np.finfo(dtype.numpy).max), dtype.numpy.type
    with np.errstate(over="ignore"):
        low, high = number(max(between.low, -largest)), number(min(between.high, largest))
        low = np.nextafter(low, number(np.inf)) if float(low) < between.low else low
        high = np.nextafter(high, number(-np.inf)) if float(high) > between.high else high
    return float(low), float(high)


def _any_integers(shape: tuple[int, ...], dtype: DType, rng: np.random.Generator) -> Array:
    return np.asarray(rng.integers(dtype.min, dtype.max, shape, dtype.numpy, endpoint=True))


def poison(expected: Array) -> Array:
    """Values far from those expected, so that an element which is not written shows."""
    if expected.dtype.kind == "f":
        return np.where(np.isnan(expected), 12345, np.nan).astype(expected.dtype)
    return np.asarray(expected ^ expected.dtype.type(1 << 8 * expected.itemsize - 2))
