"""Examples of the reductions, softmax and L2 normalization."""

import functools
from typing import Any

import numpy as np

from acl_gen import dsl

from ..normalization import l2_normalize, log_softmax, softmax
from ..reduction import argmax, argmin, reduce_max, reduce_mean, reduce_min, reduce_prod, reduce_sum
from .sampling import Rng, integers, layer_info, random_data


def _reduction_example(
    operator: dsl.Operator, dtype: dsl.DType, width: int, rng: Rng, *, columns: bool = False, **options: Any
) -> dsl.Example:
    """Two neighbouring axes are reduced: the last two, or with `columns` the two before the last."""
    longest = 4 if operator is reduce_prod else 40
    reduced = (*integers(rng, 1, 3), *integers(rng, 1, longest))
    shape = (*integers(rng, 1, 3), *((*reduced, width) if columns else (width, *reduced)))
    src = layer_info(shape, dtype, rng)
    arguments: dict[str, Any] = {
        "axis": (1, -2) if columns else (-1, 2),
        "keepdims": bool(rng.integers(2)),
        **options,
    }
    count = int(np.prod(shape if arguments["axis"] is None else np.take(shape, arguments["axis"])))
    tolerance = dsl.Tolerance()
    if operator in (reduce_sum, reduce_mean) and src.quantization:
        spread = max(count, 1) ** (0.5 if operator is reduce_sum else -0.5) * rng.uniform(1, 3)
        arguments["quantization"] = dsl.Quantization(src.quantization.scale * spread, dtype.min + 120)
    elif operator in (reduce_sum, reduce_mean) and dtype.is_float:
        tolerance = dsl.Tolerance(ulps=1, absolute=2.0**-22 * (count if operator is reduce_sum else 1))
    elif operator is reduce_prod and (dtype.is_float or dtype.is_quantized):
        tolerance = dsl.Tolerance(ulps=count if dtype == dsl.f32 else 1)
    return dsl.Example([src], arguments, {0: random_data(src, rng)}, tolerance=tolerance)


for _operator in (reduce_sum, reduce_mean, reduce_prod, reduce_min, reduce_max, argmin, argmax):
    _operator.example(functools.partial(_reduction_example, _operator))


def _normalization_example(
    operator: dsl.Operator, dtype: dsl.DType, width: int, rng: Rng, *, columns: bool = False, **options: Any
) -> dsl.Example:
    """The references are in f64, so a result in fixed point may be one step away."""
    src = layer_info((*integers(rng, 1, 9 if columns else 3), *integers(rng, 1, 4), width), dtype, rng)
    arguments = {"axis": 0 if columns else -1} | (
        {} if operator is l2_normalize else {"beta": rng.uniform(0.5, 4)}
    )
    tolerance = dsl.Tolerance(ulps=1)
    if dtype.is_float:
        tolerance = dsl.Tolerance(
            24 if dtype == dsl.f32 else 1, absolute=1e-6 if operator is log_softmax else 0
        )
    return dsl.Example([src], arguments | options, {0: random_data(src, rng)}, tolerance=tolerance)


for _operator in (softmax, log_softmax, l2_normalize):
    _operator.example(functools.partial(_normalization_example, _operator))
