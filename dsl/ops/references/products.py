"""The convolutions and matrix products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl_gen import dsl

from ...dtypes import Array
from ..common.activation import ActivationLike
from ..convolution import conv2d, conv3d, depthwise_conv2d
from ..matmul import batch_matmul, fully_connected
from ..transposed_convolution import transpose_conv2d
from . import exact, windows
from .reals import nearest


def _weights(plan: dsl.Plan, stored: Array) -> Array:
    """Beside floats, they are reals."""
    src, weights = plan.inputs[:2]
    assert src and weights
    if weights.dtype == dsl.u16:
        return (stored.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    steps = exact.centred(stored, weights)
    return (
        steps * np.array(weights.quantization.scales)
        if weights.quantization and src.dtype.is_float
        else steps
    )


def _finished(
    plan: dsl.Plan, total: Array, bias: Array | None, activation: ActivationLike, *, once: bool = False
) -> Array:
    src, weights, dst = map(exact.quantization_of, (*plan.inputs[:2], plan.outputs[0]))
    total = total if bias is None else total + bias
    if plan.outputs[0].quantization:
        factor = src.scale * np.array(weights.scales) / dst.scale
        is_wide = plan.outputs[0].dtype == dsl.qsymm16 and (bias is None or bias.dtype == np.int64)
        in_integers = exact.round_wide if is_wide else exact.round_twice
        steps = nearest(total * factor) if once else in_integers(total, *exact.fixed_point(factor))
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
    x, w = exact.centred(src, plan.inputs[0]), _weights(plan, weights)
    size = w.shape[: x.ndim - 2]
    x = windows.pad(x, windows.padding_pairs(padding, x.shape[1:-1], size, stride, dilation))
    whole = math.floor if rounding == "floor" else math.ceil
    axes = zip(x.shape[1:-1], size, stride, dilation, strict=True)
    outputs = [whole((n - (k - 1) * d - 1) / s) + 1 for n, k, s, d in axes]
    total = np.zeros((len(x), *outputs, w.shape[-1]), x.dtype)
    x = windows.covering(x, size, stride, dilation, outputs)
    for tap, seen in windows.taps(x, size, stride, dilation, outputs):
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
    x, w = exact.centred(src, plan.inputs[0]), _weights(plan, weights)
    axes = zip(x.shape[1:3], w.shape, stride, dilation, output_padding, strict=False)
    extents = [(n - 1) * s + (k - 1) * d + 1 + extra for n, k, s, d, extra in axes]
    full = np.zeros((len(x), *extents, w.shape[-1]), x.dtype)
    for tap, reached in windows.taps(full, w.shape[:2], stride, dilation, x.shape[1:3]):
        reached += _mix_channels(x, w[tap], groups)
    full = windows.pad(full, [(max(-before, 0), max(-after, 0)) for before, after in padding])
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
    total = exact.centred(src, plan.inputs[0]) @ _weights(plan, weights)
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
