"""Examples of the operators that move elements, and of range."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from .. import ranges
from ..borders import PadMode, fill_border, pad
from ..common.types import INTEGERS
from ..concatenation import concatenate
from ..movement import copy, reshape, transpose
from ..slicing import strided_slice
from .sampling import Rng, random_info, random_quantization
from .tolerances import EXACT, ROUNDED_ONCE, activation_tolerance


@copy.example
def _copy_example(dtype: dsl.DType, width: int, rng: Rng) -> dsl.Example:
    return dsl.Example([random_info((3, width), dtype, rng)])


@reshape.example
def _reshape_example(dtype: dsl.DType, width: int, rng: Rng) -> dsl.Example:
    return dsl.Example([random_info((width, 2, 3), dtype, rng)], {"shape": (6, width)})


@transpose.example
def _transpose_example(dtype: dsl.DType, width: int, rng: Rng, order: Sequence[int] = (1, 0)) -> dsl.Example:
    shape = [width if axis == order[-1] else 2 + axis for axis in range(len(order))]
    return dsl.Example([random_info(shape, dtype, rng)], {"order": order})


@strided_slice.example
def _strided_slice_example(dtype: dsl.DType, width: int, rng: Rng, rank: int = 4) -> dsl.Example:
    strides = [int(stride) for stride in rng.choice([1, 1, 2, -1, -3], rank)]
    counts = [*[2] * (rank - 1), width]
    shape = [count * abs(stride) + 2 for count, stride in zip(counts, strides, strict=True)]
    begin = [1 if stride > 0 else -2 for stride in strides]
    end = [-1 if stride > 0 else 0 for stride in strides]
    return dsl.Example([random_info(shape, dtype, rng)], {"begin": begin, "end": end, "strides": strides})


def _fill_value(mode: str, rng: Rng) -> int | None:
    return int(rng.integers(100)) if mode == "constant" else None


@pad.example
def _pad_example(
    dtype: dsl.DType, width: int, rng: Rng, rank: int = 4, mode: PadMode = "constant"
) -> dsl.Example:
    before = int(rng.integers(max(width // 2, 1)))
    after = int(rng.integers(max(width // 2, 1)))
    padding = [*rng.integers(0, 3, (rank - 1, 2)).tolist(), (before, after)]
    src = random_info([*[2] * (rank - 1), width - before - after], dtype, rng)
    return dsl.Example([src], {"padding": padding, "mode": mode, "value": _fill_value(mode, rng)})


@fill_border.example
def _fill_border_example(dtype: dsl.DType, width: int, rng: Rng, mode: str = "constant") -> dsl.Example:
    padding = [(0, 0), *rng.integers(0, 4, (2, 2)).tolist()]
    shape = (2, 3, max(width, mode == "replicate"))
    info = dsl.TensorInfo(shape, dtype, random_quantization(dtype, rng), padding=padding)
    border = rng.integers(0, 5, (2, 2)).tolist()
    return dsl.Example([info], {"border": border, "mode": mode, "value": _fill_value(mode, rng)})


@concatenate.example
def _concatenate_example(
    dtype: dsl.DType, width: int, rng: Rng, count: int = 2, axis: int = -1, **options: Any
) -> dsl.Example:
    shape = [*[2] * max(-axis - 1, axis, 1), width]
    cuts = [0, *sorted(rng.integers(0, width + 1, count - 1).tolist()), width]
    inputs = []
    for extent in np.diff(cuts) if axis % len(shape) == len(shape) - 1 else rng.integers(0, 4, count):
        shape[axis] = int(extent)
        inputs.append(random_info(shape, dtype, rng))
    tolerance = activation_tolerance(options.get("activation"), dtype)
    return dsl.Example(
        inputs, {"axis": axis, **options}, tolerance=ROUNDED_ONCE if dtype.is_quantized else tolerance
    )


@ranges.range.example
def _range_example(dtype: dsl.DType, width: int, rng: Rng) -> dsl.Example:
    direction = int(rng.choice([1, -1]))
    if dtype in INTEGERS:
        reach = 2**40 if width % 2 else 2**12  # a machine of 32 bits refuses the first
        low, high = max(dtype.min, -reach), min(dtype.max, reach)
        count = min(width, high - low)
        step: float = direction * int(rng.integers(1, (high - low) // max(count, 1), endpoint=True))
        start: float = low if direction > 0 else high
        return dsl.Example([], {"start": start, "end": start + count * step, "step": step, "dtype": dtype})
    start, step = rng.uniform(-4, 4), direction * rng.uniform(0.01, 0.3)
    arguments = {"start": start, "end": start + (width - 0.5) * step, "step": step, "dtype": dtype}
    if dtype.is_quantized:
        arguments["quantization"] = random_quantization(dtype, rng)
    return dsl.Example([], arguments, tolerance=ROUNDED_ONCE if dtype.is_quantized else EXACT)
