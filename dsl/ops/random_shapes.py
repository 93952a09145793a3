"""Random shapes, windows and data for the examples of the convolutions and reductions."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from acl_gen import dsl

from ..dtypes import Array

Rng: TypeAlias = "np.random.Generator"


def integers(rng: Rng, low: int, high: int, count: int = 1) -> tuple[int, ...]:
    """`count` numbers from `low` to `high`, both included."""
    return tuple(rng.integers(low, high + 1, count).tolist())


def random_info(shape: Sequence[int], dtype: dsl.DType, rng: Rng) -> dsl.TensorInfo:
    if not dtype.is_quantized:
        return dsl.TensorInfo(shape, dtype)
    zero_point = dtype.min + int(rng.integers(96, 160))
    return dsl.TensorInfo(shape, dtype, dsl.Quantization(rng.uniform(0.01, 0.03), zero_point))


def random_data(info: dsl.TensorInfo, rng: Rng) -> Array:
    """Floats between -1 and 1, or integers over their whole range."""
    if info.dtype.is_float:
        return rng.uniform(-1, 1, info.shape).astype(info.dtype.numpy)
    return np.asarray(rng.integers(info.dtype.min, info.dtype.max + 1, info.shape, info.dtype.numpy))


def random_window(rng: Rng, size: Sequence[int], **given: Any) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The spatial extents of an input that a window of this size fits, and the `given` arguments with a
    stride, padding and dilation added where they are missing."""
    rank = len(size)
    arguments = {"stride": integers(rng, 1, 3, rank), "dilation": integers(rng, 1, 2, rank)} | given
    reach = [(taps - 1) * spacing for taps, spacing in zip(size, arguments["dilation"], strict=True)]
    padding = tuple(integers(rng, 0, min(far, 2) * ("padding" not in given), 2) for far in reach)
    slack = (*integers(rng, 0, 5, rank - 1), *integers(rng, 0, 14))
    axes = zip(reach, padding, slack, strict=True)
    return tuple(max(far + 1 - sum(sides), 1) + more for far, sides, more in axes), {
        "padding": padding
    } | arguments
