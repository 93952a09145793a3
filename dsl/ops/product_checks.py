"""References and examples for the convolutions and matrix products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from ..dtypes import Array
from . import exact
from .convolution import conv2d, conv3d, depthwise_conv2d, transpose_conv2d
from .fused import ActivationLike, as_activation
from .matmul import batch_matmul, fully_connected
from .random_shapes import Rng, integers, random_data, random_info, random_window


def _finished(
    plan: dsl.Plan, total: Array, bias: Array | None, activation: ActivationLike, *, once: bool = False
) -> Array:
    src, weights, dst = map(exact.quantization_of, (*plan.inputs[:2], plan.outputs[0]))
    total = total if bias is None else total + bias
    if plan.outputs[0].quantization:
        factor = src.scale * np.array(weights.scales) / dst.scale
        steps = (
            exact.nearest(total * factor) if once else exact.round_twice(total, *exact.fixed_point(factor))
        )
        total = exact.stored(steps, plan.outputs[0])
    return exact.activated(total, plan, activation)


def _mix_channels(x: Array, w: Array, groups: int) -> Array:
    """x (..., groups * ci) and w (ci, co)."""
    parts = zip(np.split(x, groups, axis=-1), np.split(w, groups, axis=-1), strict=True)
    return np.concatenate([inputs @ weights for inputs, weights in parts], axis=-1)


@conv2d.reference
@conv3d.reference
@depthwise_conv2d.reference
def _convolve(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Sequence[int],
    padding: Any,
    dilation: Sequence[int],
    activation: ActivationLike,
    groups: int = 1,
    rounding: str = "floor",
    fast_math: bool,
) -> Array:
    x, w = exact.centred(src, plan.inputs[0]), exact.centred(weights, plan.inputs[1])
    size = w.shape[: x.ndim - 2]
    x = exact.pad(x, exact.same_padding(padding, x.shape[1:-1], size, stride, dilation))
    whole = math.floor if rounding == "floor" else math.ceil
    axes = zip(x.shape[1:-1], size, stride, dilation, strict=True)
    outputs = [whole((n - (k - 1) * d - 1) / s) + 1 for n, k, s, d in axes]
    total = np.zeros((len(x), *outputs, w.shape[-1]), x.dtype)
    for tap, seen in exact.taps(exact.pad(x, [(0, s) for s in stride]), size, stride, dilation, outputs):
        if w.ndim < x.ndim:  # depthwise
            total += np.repeat(seen, w.shape[-1] // max(x.shape[-1], 1), axis=-1) * w[tap]
        else:
            total += _mix_channels(seen, w[tap], groups)
    return _finished(plan, total, bias, activation)


@transpose_conv2d.reference
def _scatter(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Sequence[int],
    padding: Sequence[tuple[int, int]],
    dilation: Sequence[int],
    output_padding: Sequence[int],
    groups: int,
    activation: ActivationLike,
    **_: bool,
) -> Array:
    x, w = exact.centred(src, plan.inputs[0]), exact.centred(weights, plan.inputs[1])
    axes = zip(x.shape[1:3], w.shape, stride, dilation, output_padding, strict=False)
    extents = [(n - 1) * s + (k - 1) * d + 1 + extra for n, k, s, d, extra in axes]
    full = np.zeros((len(x), *extents, w.shape[-1]), x.dtype)
    for tap, reached in exact.taps(full, w.shape[:2], stride, dilation, x.shape[1:3]):
        reached += _mix_channels(x, w[tap], groups)
    full = exact.pad(full, [(max(-before, 0), max(-after, 0)) for before, after in padding])
    kept = (slice(max(before, 0), -after if after > 0 else None) for before, after in padding)
    return _finished(plan, full[:, *kept], bias, activation)


@fully_connected.reference
def _dense(
    plan: dsl.Plan,
    src: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    activation: ActivationLike,
    fast_math: bool,
) -> Array:
    total = exact.centred(src, plan.inputs[0]) @ exact.centred(weights, plan.inputs[1])
    return _finished(plan, total, bias, activation, once=True)


@batch_matmul.reference
def _matmul(
    plan: dsl.Plan,
    lhs: Array,
    rhs: Array,
    *,
    transpose_lhs: bool,
    transpose_rhs: bool,
    activation: ActivationLike,
    **_: bool,
) -> Array:
    lhs, rhs = exact.centred(lhs, plan.inputs[0]), exact.centred(rhs, plan.inputs[1])
    total = (lhs.mT if transpose_lhs else lhs) @ (rhs.mT if transpose_rhs else rhs)
    return _finished(plan, total, None, activation)


def _example(
    dtype: dsl.DType,
    rng: Rng,
    shapes: tuple[Sequence[int], Sequence[int]],
    terms: int,
    *,
    per_channel: bool = False,
    biased: bool = True,
    **arguments: Any,
) -> dsl.Example:
    """Operands of these shapes. A quantized output is scaled to use its range on sums of `terms` products."""
    src, weights = (random_info(shape, dtype, rng) for shape in shapes)
    channels = weights.shape[-1]
    if per_channel:
        scales = rng.uniform(0.01, 0.03, max(channels, 1))
        weights = dsl.TensorInfo(weights.shape, dsl.qsymm8, dsl.Quantization(scales))
    inputs, data = [src, weights], [random_data(src, rng), random_data(weights, rng)]
    if biased:
        inputs.append(dsl.TensorInfo((channels,), dsl.s32 if dtype.is_quantized else dtype))
        quantized_bias = rng.integers(-9999, 9999, channels, np.int32)
        data.append(quantized_bias if dtype.is_quantized else random_data(inputs[2], rng))
    tolerance = dsl.Tolerance(ulps=1, absolute=2.0**-22 * (terms + 1))
    if src.quantization and weights.quantization:
        scale = (
            src.quantization.scale * weights.quantization.scales[0] * math.sqrt(terms) * rng.uniform(99, 299)
        )
        arguments.setdefault("quantization", dsl.Quantization(scale, dtype.min + int(rng.integers(64, 192))))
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
    dtype: dsl.DType, width: int, rng: Rng, *, pointwise: bool = False, grouped: bool = False, **options: Any
) -> dsl.Example:
    size = (1, 1) if pointwise else (*integers(rng, 1, 3), *integers(rng, 2, 4))
    extents, geometry = (
        (integers(rng, 1, 9, 2), options) if pointwise else random_window(rng, size, **options)
    )
    groups = geometry.setdefault("groups", int(rng.integers(2, 4)) if grouped else 1)
    (inputs,) = integers(rng, 1 + (groups > 1), 21)
    shapes = (*integers(rng, 1, 2), *extents, inputs * groups), (*size, inputs, -(-width // groups) * groups)
    return _example(dtype, rng, shapes, math.prod(size) * inputs, **geometry)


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
    shapes = (*integers(rng, 1, 2), *extents, inputs), (*size, inputs, width)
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
    return _example(dtype, rng, (lhs, rhs), inner, biased=False, **options)
