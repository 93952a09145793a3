"""From elements to the numbers that they stand for, and back."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from ..common.activation import Activation, as_activation

quietly = np.errstate(all="ignore")
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def scales_of(info: dsl.TensorInfo) -> Array:
    assert info.quantization
    scales = np.array(info.quantization.scales, np.float32)
    trailing = info.rank - 1 - info.quantization.axis % max(info.rank, 1)
    return scales.reshape((-1, *[1] * trailing) if scales.size > 1 else ())


def nearest(values: Array) -> Array:
    """Ties away from zero."""
    fraction, whole = np.modf(values)
    return np.asarray(whole + np.sign(values) * (abs(fraction) >= 0.5))


def numbers(plan: dsl.Plan, *arrays: Array) -> list[Array]:
    """The inputs as f64 reals, or as Python integers, which cannot overflow."""
    found = []
    for array, info in zip(arrays, plan.inputs, strict=True):
        assert info
        if info.quantization:
            array = (array.astype(np.float32) - info.quantization.zero_point) * scales_of(info)
        with np.errstate(invalid="ignore"):
            found.append(np.asarray(array).astype(np.float64 if array.dtype.kind == "f" else object))
    return found


@quietly
def elements(plan: dsl.Plan, values: Any, activation: Any = None, overflow: str = "wrap") -> Array:
    """Results as the output's elements, after a fused activation."""
    info, chosen = plan.outputs[0], as_activation(activation)
    dtype = info.dtype
    if dtype.is_float or info.quantization:
        values = np.asarray(values, np.float64)
        if dtype == dsl.f64 and chosen.function == "identity":
            return np.asarray(values)
        values = activate(values.astype(np.float32).astype(np.float64), chosen)
        if info.quantization is None:
            return np.asarray(values).astype(np.float32).astype(dtype.numpy)
        steps = nearest(np.nan_to_num(values / scales_of(info), nan=0))
        return np.asarray(np.clip(steps + info.quantization.zero_point, dtype.min, dtype.max), dtype.numpy)
    assert chosen.bounds
    low, high = (
        bound if math.isinf(bound) else whole(bound)
        for whole, bound in zip((math.ceil, math.floor), chosen.bounds, strict=True)
    )

    def element(value: int) -> Any:
        wrapped = (value - dtype.min) % 2**dtype.bits + dtype.min if overflow == "wrap" else value
        return min(max(min(max(wrapped, low), high), dtype.min), dtype.max)

    return np.vectorize(element, otypes=[dtype.numpy])(np.asarray(values, object))  # type: ignore[no-any-return]


def activate(x: Array, chosen: Activation) -> Any:
    a, b = (np.float32(value or 0) for value in (chosen.a, chosen.b))

    def times(factor: np.float32) -> Array:
        return np.asarray(x * factor).astype(np.float32).astype(np.float64)

    functions: dict[str, Callable[[], Any]] = {
        "identity": lambda: x,
        "relu": lambda: np.maximum(x, 0),
        "bounded_relu": lambda: np.minimum(a, np.maximum(x, 0)),
        "lu_bounded_relu": lambda: np.minimum(a, np.maximum(x, b)),
        "leaky_relu": lambda: np.where(x > 0, x, a * x),
        "soft_relu": lambda: np.logaddexp(x, 0),
        "elu": lambda: np.where(x >= 0, x, a * np.expm1(x)),
        "logistic": lambda: 1 / (1 + np.exp(-x)),
        "tanh": lambda: a * np.tanh(times(b)),
        "abs": lambda: np.abs(x),
        "square": lambda: x * x,
        "sqrt": lambda: np.sqrt(x),
        "linear": lambda: times(a) + b,
        "hard_swish": lambda: x * np.clip(x + 3, 0, 6) / 6,
        "swish": lambda: x / (1 + np.exp(-times(a))),
        "gelu": lambda: x * _erfc(-x / math.sqrt(2)) / 2,
    }
    return functions[chosen.function]()
