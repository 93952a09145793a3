"""The values that inputs are filled with."""

from __future__ import annotations

import numpy as np

from acl_gen.dsl import DType
from acl_gen.dsl.dtypes import Array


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


def _any_integers(shape: tuple[int, ...], dtype: DType, rng: np.random.Generator) -> Array:
    return np.asarray(rng.integers(dtype.min, dtype.max, shape, dtype.numpy, endpoint=True))


def poison(expected: Array) -> Array:
    """Values far from those expected, so that an element which is not written shows."""
    if expected.dtype.kind == "f":
        return np.where(np.isnan(expected), 12345, np.nan).astype(expected.dtype)
    return np.asarray(expected ^ expected.dtype.type(1 << 8 * expected.itemsize - 2))
