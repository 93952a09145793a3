"""The elementwise operators in plain numpy. Nothing here is shared with their kernels.

Floats are computed in f64, and quantized results from the reals, so fixed-point kernels may be a step away.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from acl_gen import dsl

from .fused import Activation, as_activation

Array = np.ndarray[Any, Any]
Reference = Callable[..., Array]

_quietly = np.errstate(all="ignore")
_erf = np.vectorize(math.erf, otypes=[np.float64])
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _scales(info: dsl.TensorInfo) -> Array:
    assert info.quantization
    scales = np.array(info.quantization.scales, np.float32)
    trailing = info.rank - 1 - info.quantization.axis % max(info.rank, 1)
    return scales.reshape((-1, *[1] * trailing) if scales.size > 1 else ())


def _nearest_away(x: Array) -> Array:
    return np.asarray(np.copysign(np.floor(np.abs(x) + 0.5), x))


def numbers(plan: dsl.Plan, *arrays: Array) -> list[Array]:
    """The inputs as f64 reals, or as Python integers, which cannot overflow."""
    found = []
    for array, info in zip(arrays, plan.inputs, strict=True):
        assert info
        if info.quantization:
            array = (array.astype(np.float32) - info.quantization.zero_point) * _scales(info)
        with np.errstate(invalid="ignore"):
            found.append(np.asarray(array).astype(np.float64 if array.dtype.kind == "f" else object))
    return found


@_quietly
def elements(plan: dsl.Plan, values: Any, activation: Any = None, overflow: str = "wrap") -> Array:
    """Results as the output's elements, after a fused activation."""
    info, chosen = plan.outputs[0], as_activation(activation)
    dtype = info.dtype
    if dtype.is_float or info.quantization:
        values = np.asarray(values, np.float64)
        if dtype == dsl.f64 and chosen.function == "identity":
            return np.asarray(values)
        values = _activate(values.astype(np.float32).astype(np.float64), chosen)
        if info.quantization is None:
            return np.asarray(values).astype(np.float32).astype(dtype.numpy)
        steps = _nearest_away(np.nan_to_num(values / _scales(info), nan=0))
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


def _activate(x: Array, chosen: Activation) -> Any:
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


def activation(plan: dsl.Plan, src: Array, *, function: Any, a: float | None, b: float | None) -> Array:
    chosen = Activation(function, a, b) if isinstance(function, str) else function
    return elements(plan, numbers(plan, src)[0], chosen)


def _binary(on_reals: Callable[..., Any], on_integers: Callable[[int, int], int] | None = None) -> Reference:
    @_quietly
    def reference(
        plan: dsl.Plan, lhs: Array, rhs: Array, *, activation: Any, overflow: str = "wrap", **_: Any
    ) -> Array:
        x, y = numbers(plan, lhs, rhs)
        combine = np.frompyfunc(on_integers, 2, 1) if on_integers and x.dtype == object else on_reals
        return elements(plan, combine(x, y), activation, overflow)

    return reference


add = _binary(np.add)
sub = _binary(np.subtract)
div = _binary(np.divide, lambda x, y: math.trunc(Fraction(x, y)) if y else 0)
minimum = _binary(np.minimum)
maximum = _binary(np.maximum)
squared_difference = _binary(lambda x, y: np.float64(np.float32(x - y)) ** 2, lambda x, y: (x - y) ** 2)
power = _binary(np.power)
prelu = _binary(lambda x, slope: np.where(x > 0, x, x * slope), lambda x, slope: x if x > 0 else x * slope)


@_quietly
def mul(
    plan: dsl.Plan,
    lhs: Array,
    rhs: Array,
    *,
    scale: float,
    overflow: str,
    rounding: str,
    activation: Any,
    **_: Any,
) -> Array:
    if plan.outputs[0].dtype.is_float or plan.outputs[0].quantization:
        x, y = numbers(plan, lhs, rhs)
        return elements(plan, np.asarray(x * y).astype(np.float32) * np.float32(scale), activation)

    def product(x: int, y: int) -> int:
        if abs(scale - 1 / 255) < 1e-5 and scale != 1 / 256:
            exact = Fraction(x * y, 255)
        elif scale <= 1 and math.frexp(scale)[0] == 0.5:
            exact = x * y * Fraction(scale)
        else:
            exact = Fraction(float(np.float32(x * y) * np.float32(scale)))
        if rounding == "to_nearest_up":
            return math.trunc(exact + Fraction(1 if exact > 0 else -1, 2))
        return math.trunc(exact) if rounding == "to_zero" else round(exact)

    return elements(
        plan, np.frompyfunc(product, 2, 1)(lhs.astype(object), rhs.astype(object)), activation, overflow
    )


@_quietly
def complex_mul(plan: dsl.Plan, lhs: Array, rhs: Array, *, activation: Any) -> Array:
    x, y = (parts[..., 0] + 1j * parts[..., 1] for parts in numbers(plan, lhs, rhs))
    return elements(plan, np.stack([(x * y).real, (x * y).imag], axis=-1), activation)


def comparison(name: str) -> Reference:
    def reference(plan: dsl.Plan, lhs: Array, rhs: Array, *, true_value: int) -> Array:
        return np.where(getattr(np, name)(*numbers(plan, lhs, rhs)), true_value, 0).astype(np.uint8)

    return reference


def logical_and(plan: dsl.Plan, lhs: Array, rhs: Array) -> Array:
    return np.asarray(np.logical_and(lhs, rhs), np.uint8)


def logical_or(plan: dsl.Plan, lhs: Array, rhs: Array) -> Array:
    return np.asarray(np.logical_or(lhs, rhs), np.uint8)


def logical_not(plan: dsl.Plan, src: Array) -> Array:
    return np.asarray(np.logical_not(src), np.uint8)


def select(plan: dsl.Plan, condition: Array, lhs: Array, rhs: Array) -> Array:
    _, x, y = numbers(plan, condition, lhs, rhs)
    return elements(plan, np.where(condition != 0, x, y))


def unary(name: str) -> Reference:
    renamed: dict[str, Any] = {"rsqrt": lambda x: 1 / np.sqrt(x), "erf": _erf, "neg": np.negative}
    function = renamed.get(name) or getattr(np, name)

    @_quietly
    def reference(plan: dsl.Plan, src: Array) -> Array:
        return elements(plan, function(*numbers(plan, src)))

    return reference


@_quietly
def cast(plan: dsl.Plan, src: Array, *, overflow: str) -> Array:
    dtype = plan.outputs[0].dtype
    if dtype.is_float:
        return src.astype(dtype.numpy)
    if src.dtype.kind == "f":
        return elements(
            plan, np.frompyfunc(int, 1, 1)(np.nan_to_num(src.astype(np.float64))), None, "saturate"
        )
    return elements(plan, src.astype(object), None, overflow)


@_quietly
def quantize(plan: dsl.Plan, src: Array, *, ties: str, **_: Any) -> Array:
    info = plan.outputs[0]
    assert info.quantization
    steps = np.nan_to_num((src.astype(np.float32) / _scales(info)).astype(np.float64))
    nearest = (_nearest_away(steps) if ties == "away" else np.rint(steps)) + info.quantization.zero_point
    return np.asarray(np.clip(nearest, info.dtype.min, info.dtype.max), info.dtype.numpy)


def dequantize(plan: dsl.Plan, src: Array, **_: Any) -> Array:
    return elements(plan, numbers(plan, src)[0])


requantize = dequantize
