"""Examples of the Fourier transforms, running sums, scatters and selections."""

from typing import Any

import numpy as np

from acl_gen import dsl

from ..cumulative import cumsum
from ..fourier import fft, irfft, rfft
from ..scattering import scatter
from ..selection import non_max_suppression, top_k
from .sampling import Rng, integers, random_data, random_info
from .tolerances import FOURIER_ERROR


@fft.example
def _fft_example(dtype: dsl.DType, width: int, rng: Rng, *, length: int = 128, **options: Any) -> dsl.Example:
    """The length chooses the kernels, so `width` is the number of signals."""
    src = dsl.TensorInfo((width, length, 2), dtype)
    return dsl.Example([src], options, {0: random_data(src, rng)}, tolerance=FOURIER_ERROR)


@rfft.example
def _rfft_example(dtype: dsl.DType, width: int, rng: Rng, *, length: int = 80) -> dsl.Example:
    src = dsl.TensorInfo((width, length), dtype)
    return dsl.Example([src], {}, {0: random_data(src, rng)}, tolerance=FOURIER_ERROR)


@irfft.example
def _irfft_example(dtype: dsl.DType, width: int, rng: Rng, *, length: int = 80) -> dsl.Example:
    src = dsl.TensorInfo((width, length // 2 + 1, 2), dtype)
    return dsl.Example([src], {"length": length}, {0: random_data(src, rng)}, tolerance=FOURIER_ERROR)


@cumsum.example
def _cumsum_example(
    dtype: dsl.DType, width: int, rng: Rng, *, columns: bool = False, **options: Any
) -> dsl.Example:
    src = dsl.TensorInfo((*integers(rng, 1, 10, 2), width), dtype)
    return dsl.Example([src], {"axis": 0 if columns else -1, **options}, {0: random_data(src, rng)})


@scatter.example
def _scatter_example(
    dtype: dsl.DType, width: int, rng: Rng, *, elements: bool = False, **options: Any
) -> dsl.Example:
    """Some indices collide, and some lie outside."""
    rows, count = integers(rng, 1, 6, 2)
    src = random_info((rows, width), dtype, rng)
    updates = dsl.TensorInfo((count, width), dtype, src.quantization)
    indices = rng.integers(-rows - 1, rows + 1, updates.shape if elements else count, np.int32)
    data = {0: random_data(src, rng), 1: indices, 2: random_data(updates, rng)}
    return dsl.Example([src, dsl.TensorInfo(indices.shape, dsl.s32), updates], options, data)


@top_k.example
def _top_k_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    k = options.get("k", min(width, *integers(rng, 1, 6)))
    return dsl.Example([random_info((*integers(rng, 1, 3), max(width, k)), dtype, rng)], {"k": k, **options})


@non_max_suppression.example
def _suppression_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    """`width` boxes on a coarse grid, so that many overlap, with scores for a few classes."""
    boxes = rng.integers(0, 6, (width, 4)).astype(np.float32)
    scores = rng.integers(0, 20, (*integers(rng, 1, 3), width)).astype(np.float32)
    arguments = {"max_output": 4, "iou_threshold": 0.3, "score_threshold": 5.0, **options}
    infos = [dsl.TensorInfo(array.shape, dtype) for array in (boxes, scores)]
    return dsl.Example(infos, arguments, {0: boxes, 1: scores})
