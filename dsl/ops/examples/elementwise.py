"""Examples of the operators that work element by element."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import as_dtype
from .. import logic, unary
from ..activations import activation
from ..addition import add, sub
from ..arithmetic import div, maximum, minimum, power, prelu, squared_difference
from ..common.activation import as_activation
from ..conversion import cast, dequantize, quantize, requantize
from ..multiplication import complex_mul, mul
from .sampling import Rng, broadcasting_shapes, random_info, random_quantization
from .tolerances import EXACT, ONE_STEP, ROUNDED_ONCE, activation_tolerance, within


@activation.example
def _activation_example(
    dtype: dsl.DType,
    width: int,
    rng: Rng,
    function: str = "relu",
    requantize: bool = False,
    **parameters: float,
) -> dsl.Example:
    usual = as_activation(function)
    arguments: dict[str, Any] = {"function": function}
    if usual.function == function and width % 2:  # a short name such as relu6 has its parameters fixed
        arguments |= {"a": rng.uniform(0.5, 2), "b": rng.uniform(-2, 0)}
    if requantize:
        arguments["quantization"] = random_quantization(dtype, rng)
    tolerance = activation_tolerance(usual, dtype)
    if dtype.is_quantized:
        in_fixed_point = usual.function in ("abs", "leaky_relu", "hard_swish") or (
            requantize and usual.bounds
        )
        tolerance = ONE_STEP if in_fixed_point else ROUNDED_ONCE
    return dsl.Example([random_info((3, width), dtype, rng)], arguments | parameters, tolerance=tolerance)


def _unary(ulps: int) -> Callable[..., dsl.Example]:
    def make(dtype: dsl.DType, width: int, rng: Rng) -> dsl.Example:
        tolerance = ROUNDED_ONCE if dtype.is_quantized else within(ulps, dtype) if ulps else EXACT
        return dsl.Example([random_info((3, width), dtype, rng)], tolerance=tolerance)

    return make


for _operator in (unary.abs, unary.ceil, unary.floor, unary.neg, unary.round, unary.sqrt):
    _operator.example(_unary(ulps=0))
for _operator in (unary.cos, unary.erf, unary.exp, unary.log, unary.rsqrt, unary.sin):
    _operator.example(_unary(ulps=2))


def _binary(reach: float = 8, ulps: int = 0) -> Callable[..., dsl.Example]:
    """A maker of examples. A quantized dst runs to about `reach`; the option `rhs` is that input's type."""

    def make(
        dtype: dsl.DType, width: int, rng: Rng, rhs: dsl.DType | None = None, **options: Any
    ) -> dsl.Example:
        shapes = broadcasting_shapes(width, rng)
        inputs = [random_info(shapes[0], dtype, rng), random_info(shapes[1], as_dtype(rhs or dtype), rng)]
        if dtype.is_quantized:
            arguments = {"quantization": random_quantization(dtype, rng, reach), **options}
            return dsl.Example(inputs, arguments, tolerance=ONE_STEP)
        fused = as_activation(options.get("activation"))
        tolerance = within(ulps, dtype) if ulps and fused.bounds else activation_tolerance(fused, dtype)
        return dsl.Example(inputs, options, tolerance=tolerance)

    return make


for _operator in (add, sub, div, minimum, maximum, prelu):
    _operator.example(_binary())
mul.example(_binary(reach=16))
squared_difference.example(_binary(reach=64))
power.example(_binary(ulps=8))


@complex_mul.example
def _complex_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    inputs = [dsl.TensorInfo((*shape, 2), dtype) for shape in broadcasting_shapes(width, rng)]
    # One product of each pair is rounded, and the pair may cancel.
    return dsl.Example(inputs, options, finite=True, tolerance=dsl.Tolerance(ulps=1, of_largest=2.0**-23))


def _flags(shape: Sequence[int], rng: Rng) -> Any:
    return rng.choice(np.array([0, 0, 0, 1, 2, 128, 255], np.uint8), shape)


def _comparison_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    shapes = broadcasting_shapes(width, rng)
    if dtype.is_quantized:  # with scales of 2 and 3, some reals are equal
        inputs = [dsl.TensorInfo(s, dtype, dsl.Quantization(at)) for at, s in enumerate(shapes, 2)]
    else:
        inputs = [dsl.TensorInfo(shape, dtype) for shape in shapes]
    # Odd widths draw from so few values that many pairs are equal.
    few = {at: rng.integers(0, 4, shape).astype(dtype.numpy) for at, shape in enumerate(shapes)}
    return dsl.Example(inputs, options, few if width % 2 else {})


def _flags_example(count: int) -> Callable[..., dsl.Example]:
    def make(dtype: dsl.DType, width: int, rng: Rng) -> dsl.Example:
        shapes = broadcasting_shapes(width, rng) if count == 2 else [(3, width)]
        inputs = [dsl.TensorInfo(shape, dtype) for shape in shapes]
        return dsl.Example(inputs, data={at: _flags(shape, rng) for at, shape in enumerate(shapes)})

    return make


for _operator in logic.COMPARISONS:
    _operator.example(_comparison_example)
logic.logical_and.example(_flags_example(2))
logic.logical_or.example(_flags_example(2))
logic.logical_not.example(_flags_example(1))


@logic.select.example
def _select_example(dtype: dsl.DType, width: int, rng: Rng) -> dsl.Example:
    values = [random_info(shape, dtype, rng) for shape in broadcasting_shapes(width, rng)]
    tolerance = ONE_STEP if dtype.is_quantized else EXACT
    condition = dsl.TensorInfo((3, width), dsl.u8)
    return dsl.Example([condition, *values], data={0: _flags((3, width), rng)}, tolerance=tolerance)


def _channel_scales(width: int, rng: Rng) -> dsl.Quantization:
    """For a tensor of shape (3, width): along either axis."""
    along_rows = width < 2 or rng.integers(2)
    return dsl.Quantization(rng.uniform(0.01, 0.05, 3 if along_rows else width), axis=0 if along_rows else 1)


@cast.example
def _cast_example(
    dtype: dsl.DType, width: int, rng: Rng, to: dsl.DType = dsl.f32, **options: Any
) -> dsl.Example:
    return dsl.Example([dsl.TensorInfo((3, width), dtype)], {"dtype": to, **options})


@quantize.example
def _quantize_example(
    dtype: dsl.DType, width: int, rng: Rng, per_channel: bool = False, **options: Any
) -> dsl.Example:
    quantization = _channel_scales(width, rng) if per_channel else random_quantization(dtype, rng)
    return dsl.Example(
        [dsl.TensorInfo((3, width), dsl.f32)],
        {"dtype": dtype, "quantization": quantization, **options},
        tolerance=ROUNDED_ONCE if options.get("fast_math") else EXACT,
    )


@dequantize.example
def _dequantize_example(
    dtype: dsl.DType, width: int, rng: Rng, to: dsl.DType = dsl.f32, per_channel: bool = False
) -> dsl.Example:
    quantization = _channel_scales(width, rng) if per_channel else random_quantization(dtype, rng)
    return dsl.Example([dsl.TensorInfo((3, width), dtype, quantization)], {"dtype": to})


@requantize.example
def _requantize_example(
    dtype: dsl.DType, width: int, rng: Rng, to: dsl.DType | None = None, **options: Any
) -> dsl.Example:
    target = as_dtype(to or dtype)
    arguments = {"dtype": target, "quantization": random_quantization(target, rng), **options}
    return dsl.Example([random_info((3, width), dtype, rng)], arguments, tolerance=ONE_STEP)
