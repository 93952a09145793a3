"""Examples of attention, the norms and the products in blocks."""

from typing import Any

import numpy as np

from acl_gen import dsl

from ..attending import attention, rotary_embedding
from ..block_products import block_matmul
from ..row_norms import layer_norm, rms_norm
from .sampling import Rng, example_of, integers, normal


@attention.example
def _attention_example(
    dtype: dsl.DType, width: int, rng: Rng, *, mask: bool = False, **options: Any
) -> dsl.Example:
    """Every few widths, the queries and the keys take several chunks."""
    batch, groups, sharing = integers(rng, 1, 2, 3)
    queries, more_keys, size = integers(rng, 1, 9, 3)
    queries, keys = (
        (queries + 32, queries + more_keys + 128) if width % 4 == 3 else (queries, queries + more_keys)
    )
    shapes = (groups * sharing, queries, size), (groups, keys, size), (groups, keys, width)
    arrays = [normal(rng, dtype, batch, *shape) for shape in shapes]
    return example_of([*arrays, normal(rng, dtype, batch, 1, queries, keys)] if mask else arrays, options)


@rotary_embedding.example
def _rotary_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    heads, positions = integers(rng, 1, 3, 2)
    angles = [normal(rng, dtype, 1, 1, positions, width // 2) for _ in range(2)]
    return example_of([normal(rng, dtype, 2, heads, positions, width), *angles], options)


@layer_norm.example
def _layer_norm_example(
    dtype: dsl.DType, width: int, rng: Rng, *, bias: bool = False, residual: bool = False, **options: Any
) -> dsl.Example:
    (rows,) = integers(rng, 1, 5)
    # Whole numbers add up exactly, which matters in a row whose elements are nearly equal.
    src, other = (rng.integers(-99, 99, (rows, width)).astype(dtype.numpy) for _ in range(2))
    offsets = normal(rng, dtype, width) if bias else None
    return example_of([src, normal(rng, dtype, width), offsets, other if residual else None], options)


@rms_norm.example
def _rms_norm_example(
    dtype: dsl.DType, width: int, rng: Rng, *, residual: bool = False, **options: Any
) -> dsl.Example:
    (rows,) = integers(rng, 1, 5)
    other = normal(rng, dtype, rows, width) if residual else None
    return example_of([normal(rng, dtype, rows, width), normal(rng, dtype, width), other], options)


@block_matmul.example
def _block_matmul_example(
    dtype: dsl.DType,
    width: int,
    rng: Rng,
    *,
    block: int = 32,
    zero_points: bool = False,
    bias: bool = False,
    **options: Any,
) -> dsl.Example:
    bits, (rows,), (blocks,) = options.get("bits", 4), integers(rng, 1, 11), integers(rng, 1, 4)
    arrays = [
        normal(rng, dtype, rows, blocks * block),
        rng.integers(0, 256, (width, blocks, block * bits // 8), np.uint8),
        normal(rng, dtype, width, blocks) / (1 << bits),
        rng.integers(0, 1 << bits, (width, blocks), np.uint8) if zero_points else None,
        normal(rng, dtype, width) if bias else None,
    ]
    return example_of(arrays, options, dsl.Tolerance(ulps=1, absolute=2.0**-22 * blocks * block))
