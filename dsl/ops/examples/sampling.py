"""Random descriptions, data and windows."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from .tolerances import OF_SUMS

Rng: TypeAlias = "np.random.Generator"


def integers(rng: Rng, low: int, high: int, count: int = 1) -> tuple[int, ...]:
    """`count` numbers from `low` to `high`, both included."""
    return tuple(rng.integers(low, high + 1, count).tolist())


def random_quantization(dtype: dsl.DType, rng: Rng, reach: float = 4) -> dsl.Quantization | None:
    """Random parameters whose values run to between `reach` and twice that on either side of zero."""
    if not dtype.is_quantized:
        return None
    middle = (dtype.min + dtype.max + 1) // 2
    zero_point = middle + int(rng.integers(-30, 30)) if dtype.scheme == "asymmetric" else 0
    return dsl.Quantization(rng.uniform(1, 2) * reach / 2 ** (dtype.bits - 1), zero_point)


def random_info(shape: Sequence[int], dtype: dsl.DType, rng: Rng) -> dsl.TensorInfo:
    return dsl.TensorInfo(shape, dtype, random_quantization(dtype, rng))


def layer_info(shape: Sequence[int], dtype: dsl.DType, rng: Rng) -> dsl.TensorInfo:
    """With finer steps, for the inputs of sums."""
    return dsl.TensorInfo(shape, dtype, random_quantization(dtype, rng, reach=1.6))


def broadcasting_shapes(width: int, rng: Rng) -> list[tuple[int, int]]:
    """Two shapes that broadcast to (3, width), in a random way and order."""
    other = [(3, width), (3, width), (1, width), (3, 1), (1, 1)][rng.integers(5)]
    return [(3, width), other] if rng.choice([True, False]) else [other, (3, width)]


def random_data(info: dsl.TensorInfo, rng: Rng) -> Array:
    """Floats between -1 and 1, or integers over their whole range."""
    if info.size > 1 << 24:
        raise dsl.ArgumentError(f"these options need an example of shape {info.shape}; choose smaller ones")
    if info.dtype.is_float:
        return rng.uniform(-1, 1, info.shape).astype(info.dtype.numpy)
    return np.asarray(rng.integers(info.dtype.min, info.dtype.max + 1, info.shape, info.dtype.numpy))


def random_window(rng: Rng, size: Sequence[int], **given: Any) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The spatial extents of an input that a window of this size fits, and the `given` arguments with a
    stride, padding and dilation added where they are missing."""
    rank = len(size)
    arguments = {"stride": integers(rng, 1, 3, rank), "dilation": integers(rng, 1, 2, rank)} | given
    reach = [(taps - 1) * spacing for taps, spacing in zip(size, arguments["dilation"], strict=True)]
    most = 0 if "padding" in given else 2  # a given padding may be none, so the input must fit without
    padding = tuple(integers(rng, 0, min(far, most), 2) for far in reach)
    slack = (*integers(rng, 0, 5, rank - 1), *integers(rng, 0, 14))
    axes = zip(reach, padding, slack, strict=True)
    extents = tuple(max(far + 1 - sum(sides), 1) + more for far, sides, more in axes)
    return extents, {"padding": padding} | arguments


def example_of(
    arrays: Sequence[Array | None], arguments: Mapping[str, Any], tolerance: dsl.Tolerance = OF_SUMS
) -> dsl.Example:
    infos = [None if each is None else dsl.TensorInfo(each.shape, each.dtype) for each in arrays]
    data = {at: each for at, each in enumerate(arrays) if each is not None}
    return dsl.Example(infos, arguments, data, tolerance=tolerance)


def normal(rng: Rng, dtype: dsl.DType, *shape: int) -> Array:
    return rng.standard_normal(shape).astype(dtype.numpy)
