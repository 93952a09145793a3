"""Random tensors and tolerances for the examples of the elementwise and data-movement operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from .fused import ActivationLike, as_activation

EXACT = dsl.Tolerance()
ONE_STEP = dsl.Tolerance(ulps=1)


def forms(dtypes: Sequence[dsl.DType], **options: Any) -> list[dsl.Form]:
    return [dsl.Form(dtype, options) for dtype in dtypes]


def quantization(dtype: dsl.DType, rng: np.random.Generator, reach: float = 4) -> dsl.Quantization | None:
    """Random parameters whose values run to between `reach` and twice that on either side of zero."""
    if not dtype.is_quantized:
        return None
    middle = (dtype.min + dtype.max + 1) // 2
    zero_point = middle + int(rng.integers(-30, 30)) if dtype.scheme == "asymmetric" else 0
    return dsl.Quantization(rng.uniform(1, 2) * reach / 2 ** (dtype.bits - 1), zero_point)


def tensor(shape: Sequence[int], dtype: dsl.DType, rng: np.random.Generator) -> dsl.TensorInfo:
    return dsl.TensorInfo(shape, dtype, quantization(dtype, rng))


def broadcasting_shapes(width: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Two shapes that broadcast to (3, width), in a random way and order."""
    other = [(3, width), (3, width), (1, width), (3, 1), (1, 1)][rng.integers(5)]
    return [(3, width), other][:: rng.choice([1, -1])]


def within(ulps: float, dtype: dsl.DType, absolute: float = 2.0**-126) -> dsl.Tolerance:
    """The tolerance for a function that is good to `ulps` in f32, where tiny results may be zero."""
    if dtype != dsl.f32:
        return dsl.Tolerance(ulps=1, absolute=absolute * dtype.is_float)
    return dsl.Tolerance(ulps=ulps, absolute=absolute)


def activation_tolerance(activation: ActivationLike, dtype: dsl.DType) -> dsl.Tolerance:
    function = as_activation(activation).function
    if function == "gelu":  # 1 + erf(x) cancels below zero
        return within(4, dtype, absolute=4e-7)
    if function == "swish":  # the logistic is zero below -87.7, before x multiplies it
        return within(5, dtype, absolute=1e-35)
    ulps = {"soft_relu": 5, "elu": 4, "logistic": 4, "tanh": 5, "hard_swish": 3}.get(function)
    return within(ulps, dtype) if ulps else EXACT
