"""Examples of the convolutions and matrix products."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from acl_gen import dsl

from ..common.activation import as_activation
from ..convolution import conv2d, conv3d, depthwise_conv2d
from ..matmul import batch_matmul, fully_connected
from ..transposed_convolution import transpose_conv2d
from .sampling import Rng, integers, layer_info, random_data, random_window
from .tolerances import WINOGRAD_ERROR


def _example(
    dtype: dsl.DType,
    rng: Rng,
    shapes: tuple[Sequence[int], Sequence[int]],
    terms: int,
    *,
    per_channel: bool = False,
    bias: bool = True,
    **arguments: Any,
) -> dsl.Example:
    """Operands of these shapes. A quantized output is scaled to use its range on sums of `terms` products."""
    src, weights = (layer_info(shape, dtype, rng) for shape in shapes)
    channels = weights.shape[-1]
    is_wide = dtype == dsl.qsymm16
    if per_channel or is_wide:
        scales = rng.uniform(0.01, 0.03, max(channels, 1))
        weights = dsl.TensorInfo(weights.shape, dsl.qsymm8, dsl.Quantization(scales))
    inputs, data = [src, weights], [random_data(src, rng), random_data(weights, rng)]
    if bias:
        summed = dsl.s64 if is_wide else dsl.s32
        inputs.append(dsl.TensorInfo((channels,), summed if dtype.is_quantized else dtype))
        quantized_bias = rng.integers(-9999, 9999, channels, summed.numpy)
        data.append(quantized_bias if dtype.is_quantized else random_data(inputs[2], rng))
    tolerance = dsl.Tolerance(ulps=1, absolute=2.0**-22 * (terms + 1))
    if src.quantization and weights.quantization:
        scale = (
            src.quantization.scale * weights.quantization.scales[0] * math.sqrt(terms) * rng.uniform(99, 299)
        )
        zero_point = 0 if is_wide else dtype.min + int(rng.integers(64, 192))
        arguments.setdefault("quantization", dsl.Quantization(scale, zero_point))
        rounds_again = as_activation(arguments.get("activation")).bounds is None
        tolerance = dsl.Tolerance(ulps=arguments.get("fast_math", False) + rounds_again)
    return dsl.Example(inputs, arguments, dict(enumerate(data)), tolerance=tolerance)


@depthwise_conv2d.example
def _depthwise_example(
    dtype: dsl.DType, width: int, rng: Rng, *, stride_3x3: int = 0, multiplier: int = 1, **options: Any
) -> dsl.Example:
    if stride_3x3:
        size, fixed = (3, 3), {"stride": (stride_3x3, stride_3x3), "dilation": (1, 1)}
    else:
        size, fixed = (int(rng.integers(1, 5)), int(rng.choice([1, 2, 4, 5]))), {}
    extents, geometry = random_window(rng, size, **fixed | options)
    channels = max(-(-width // multiplier), int(multiplier > 1))
    shapes = (*integers(rng, 1, 2), *extents, channels), (*size, channels * multiplier)
    return _example(dtype, rng, shapes, math.prod(size), **geometry)


@conv2d.example
def _conv2d_example(
    dtype: dsl.DType,
    width: int,
    rng: Rng,
    *,
    pointwise: bool = False,
    grouped: bool = False,
    winograd: bool = False,
    **options: Any,
) -> dsl.Example:
    if winograd:
        return _winograd_example(dtype, width, rng, **options)
    size = (1, 1) if pointwise else (*integers(rng, 1, 3), *integers(rng, 2, 4))
    extents, geometry = (
        (integers(rng, 1, 9, 2), options) if pointwise else random_window(rng, size, **options)
    )
    groups = geometry.setdefault("groups", int(rng.integers(2, 4)) if grouped else 1)
    (inputs,) = integers(rng, 1 + (groups > 1), 21)
    shapes = (*integers(rng, 1, 2), *extents, inputs * groups), (*size, inputs, -(-width // groups) * groups)
    return _example(dtype, rng, shapes, math.prod(size) * inputs, **geometry)


def _winograd_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    """Whole tiles of 4, and enough channels for them to pay."""
    (inputs,), tiles = integers(rng, 24, 33), integers(rng, 2, 3, 2)
    shapes = (*integers(rng, 1, 2), 4 * tiles[0], 4 * tiles[1], inputs), (3, 3, inputs, 16 + width)
    options = {"padding": "same", "fast_math": True, **options}
    example = _example(dtype, rng, shapes, 9 * inputs, **options)
    return replace(example, tolerance=dsl.Tolerance(of_largest=WINOGRAD_ERROR))


@transpose_conv2d.example
def _transposed_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    size, (inputs,) = integers(rng, 2, 4, 2), integers(rng, 1, 9)
    geometry: dict[str, Any] = {
        "stride": integers(rng, 1, 3, 2),
        "padding": (integers(rng, 0, 1, 2), integers(rng, 0, 1, 2)),
        "dilation": (1, 1) if options.get("one_launch") else integers(rng, 1, 2, 2),
        "output_padding": integers(rng, 0, 1, 2),
    }
    groups = options.get("groups", 1)
    src = (*integers(rng, 1, 2), *integers(rng, 2, 6, 2), inputs * groups)
    shapes = src, (*size, inputs, -(-width // groups) * groups)
    return _example(dtype, rng, shapes, 2 * inputs, **geometry | options)


@conv3d.example
def _conv3d_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    size, (inputs,) = integers(rng, 1, 3, 3), integers(rng, 1, 9)
    extents, geometry = random_window(rng, size, **options)
    groups = options.get("groups", 1)
    shapes = (*integers(rng, 1, 2), *extents, inputs * groups), (*size, inputs, -(-width // groups) * groups)
    return _example(dtype, rng, shapes, math.prod(size) * inputs, **geometry)


@fully_connected.example
def _dense_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    (inputs,) = integers(rng, 1, 70)
    rows = (*integers(rng, 1, 2, int(rng.integers(2))), *integers(rng, 1, 13))
    return _example(dtype, rng, ((*rows, inputs), (inputs, width)), inputs, **options)


@batch_matmul.example
def _matmul_example(dtype: dsl.DType, width: int, rng: Rng, **options: Any) -> dsl.Example:
    (rows,), (inner,), batch = integers(rng, 1, 11), integers(rng, 1, 40), integers(rng, 1, 3, 2)
    flip_lhs = options.setdefault("transpose_lhs", rng.random() < 0.25)
    flip_rhs = options.setdefault("transpose_rhs", rng.random() < 0.25)
    lhs = (batch[0], 1, *((inner, rows) if flip_lhs else (rows, inner)))
    rhs = (batch[1], *((width, inner) if flip_rhs else (inner, width)))
    return _example(dtype, rng, (lhs, rhs), inner, bias=False, **options)
