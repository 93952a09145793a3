"""Softmax and L2 normalization: each element is scaled by a reduction along its own axis."""

import math
from collections.abc import Callable
from typing import Any

from acl_gen import dsl

from ..quantized import fixed_point, multiply_fixed, offset, shift_away
from .common.axes import checked_axis
from .common.fraction_functions import exp_of_negative, inverse_sqrt, reciprocal
from .common.types import LAYER_TYPES

_SUM_FRACTION = 19  # the bits below the point in a sum of exponentials
_MAX_SQUARES = 1 << 15  # so that their sum fits in s32


def _exponentials(src: dsl.Tensor, beta: float) -> tuple[dsl.Value, dsl.Value, dsl.Value]:
    """For a quantized row: the u8 steps below its largest element, their Q0.31 exp, and the sum of those."""
    x, k = src[...], src.axes[0]
    factor = dsl.constant(beta, dsl.f32).astype(dsl.f64) * src.scale.astype(dsl.f64) * 2**26
    multiplier, shift = fixed_point(dsl.minimum(factor, 2**31 - 1), max_shift=31)

    def entry(steps: dsl.Value) -> dsl.Value:
        scaled = multiply_fixed(-steps.astype(dsl.s32), multiplier, shift)
        return dsl.where(
            steps.astype(dsl.s32) <= (31 << 26) >> dsl.maximum(shift, 0), exp_of_negative(scaled), 0
        )

    gap = (dsl.max(x, k) - x).view(dsl.u8)
    power = dsl.tabulate(entry, gap)
    return gap, power, dsl.sum(dsl.rounding_shift(power, 31 - _SUM_FRACTION).astype(dsl.s64), k)


def softmax_in_fixed_point(src: dsl.Tensor, beta: float, dtype: dsl.DType) -> dsl.Value:
    """LiteRT's softmax of an 8-bit row. The results from 0 to 1 span the whole range of `dtype`."""
    _, power, total = _exponentials(src, beta)
    narrow = total.astype(dsl.u32, saturate=True)
    spare = dsl.leading_zeros(narrow)
    share = dsl.doubling_high_multiply(reciprocal(narrow << spare), power)
    shift = 31 - dtype.bits + (31 - _SUM_FRACTION) - spare.astype(dsl.s32)
    steps = dsl.where(shift < 32, dsl.rounding_shift(share, shift), 0)
    return (steps + dtype.min).astype(dtype, saturate=True)


def _softmax(src: dsl.Tensor, dst: dsl.Tensor, beta: float = 1.0, requantize: bool = False) -> None:
    """exp(beta * x) over its sum along k."""
    dsl.require((beta > 0) & (beta < math.inf), "beta must be finite and above 0")
    if src.dtype.is_float:
        x, k = src[...], src.axes[0]
        power = dsl.exp((x - dsl.max(x, k)) * beta)
        dst[...] = power * (1 / dsl.sum(power, k))
        return
    if requantize:
        _, power, total = _exponentials(src, beta)
        dst[...] = dsl.quantize(
            power.astype(dsl.f32) * (2.0 ** (_SUM_FRACTION - 31) / total.astype(dsl.f32)), dst
        )
        return
    dsl.require(
        (dst.scale == 1 / 256) & (dst.zero_point == dst.dtype.min),
        f"dst must have scale 1/256 and zero point {dst.dtype.min}, unless requantize is set",
    )
    dst[...] = softmax_in_fixed_point(src, beta, dst.dtype)


def _log_softmax(src: dsl.Tensor, dst: dsl.Tensor, beta: float = 1.0) -> None:
    """The logarithm of softmax along k."""
    dsl.require((beta > 0) & (beta < math.inf), "beta must be finite and above 0")
    if src.dtype.is_float:
        x, k = src[...], src.axes[0]
        below = dsl.rounded((x - dsl.max(x, k)) * beta)
        # The largest element's 1 is kept out of the sum, where it would swallow small terms.
        ties = dsl.sum(dsl.where(below == 0, 1.0, 0.0), k) - 1
        dst[...] = below - dsl.log1p(dsl.sum(dsl.where(below == 0, 0, dsl.exp(below)), k) + ties)
        return
    gap, _, total = _exponentials(src, beta)
    below = gap.astype(dsl.f32) * -(src.scale * beta)
    dst[...] = dsl.quantize(below - dsl.log(total.astype(dsl.f32) * 2.0**-_SUM_FRACTION), dst)


def _l2_normalize(src: dsl.Tensor, dst: dsl.Tensor, epsilon: float = 1e-12, requantize: bool = False) -> None:
    """x over its Euclidean length along k."""
    x, k = src[...], src.axes[0]
    if src.dtype.is_float:
        dsl.require(epsilon >= 0, "epsilon must be 0 or more")
        dst[...] = x * (1 / dsl.sqrt(dsl.maximum(dsl.sum(x * x, k), epsilon)))
        return
    dsl.require(src.shape[0] <= _MAX_SQUARES, f"a quantized row has at most {_MAX_SQUARES} elements")
    steps = x.astype(dsl.s32) - src.zero_point
    squares = dsl.sum(steps * steps, k)
    if requantize:
        dst[...] = dsl.quantize(
            steps.astype(dsl.f32) / dsl.sqrt(dsl.maximum(squares, 1).astype(dsl.f32)), dst
        )
        return
    middle = dst.dtype.min + 128
    dsl.require(
        (dst.scale == 1 / 128) & (dst.zero_point == middle),
        f"dst must have scale 1/128 and zero point {middle}, unless requantize is set",
    )
    multiplier, shift = inverse_sqrt(squares)
    # LiteRT's two kernels take the factor of 128 at different points, and so round differently.
    if dst.dtype == dsl.qasymm8:
        scaled = shift_away(dsl.doubling_high_multiply(steps << 7, multiplier), -shift)
    else:
        scaled = multiply_fixed(steps, multiplier, shift + 7)
    dst[...] = offset(scaled, dsl.constant(middle, dsl.s32), dst.dtype)


def _kernels(body: Callable[..., None]) -> tuple[dsl.Kernel, ...]:
    """For the last axis, and for any other."""
    return tuple(
        dsl.kernel(
            operands={"src": dsl.Input(axes), "dst": dsl.Output(axes)},
            dtypes=LAYER_TYPES,
            name=body.__name__.strip("_") + suffix,
        )(body)
        for axes, suffix in (("... k", ""), ("... k c", "_columns"))
    )


_SOFTMAX, _LOG_SOFTMAX, _L2_NORMALIZE = _kernels(_softmax), _kernels(_log_softmax), _kernels(_l2_normalize)


def _along(
    plan: dsl.Plan,
    kernels: tuple[dsl.Kernel, ...],
    src: dsl.View,
    axis: int,
    usual: tuple[float, int],
    **arguments: Any,
) -> None:
    """`usual` is the scale of a quantized output, and its zero point above the type's lowest value."""
    axis, last = checked_axis(axis, src), src.rank - 1
    quantization = dsl.Quantization(usual[0], src.dtype.min + usual[1]) if src.dtype.is_quantized else None
    dst = plan.output(src.shape, src.dtype, quantization)
    if "requantize" in kernels[0].parameters:
        arguments["requantize"] = dst.quantization != quantization
    order = range(src.rank) if axis == last else [*range(axis), *range(axis + 1, last), axis, last]
    plan.launch(kernels[axis != last], src.transpose(order), dst.transpose(order), **arguments)


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f16, {"columns": True}),
        dsl.Form(dsl.qasymm8),
        dsl.Form(dsl.qasymm8_signed),
    ],
    acl="NESoftmaxLayer",
)
def softmax(plan: dsl.Plan, src: dsl.View, *, axis: int = -1, beta: float = 1.0) -> None:
    """exp(beta * x) over its sum along an axis.

    A quantized dst has scale 1/256 and the lowest zero point, unless asked otherwise.
    """
    _along(plan, _SOFTMAX, src, axis, (1 / 256, 0), beta=beta)


@dsl.operator(forms=[dsl.Form(dsl.f32), dsl.Form(dsl.qasymm8_signed)], acl="NELogSoftmaxLayer")
def log_softmax(plan: dsl.Plan, src: dsl.View, *, axis: int = -1, beta: float = 1.0) -> None:
    """The logarithm of softmax.

    A quantized dst has scale 1/16 and the highest zero point, unless asked otherwise. It is rounded from
    f32, and may be one step from LiteRT's.
    """
    _along(plan, _LOG_SOFTMAX, src, axis, (1 / 16, 255), beta=beta)


@dsl.operator(
    forms=[dsl.Form(dsl.f32), dsl.Form(dsl.qasymm8, {"columns": True}), dsl.Form(dsl.qasymm8_signed)],
    acl="NEL2NormalizeLayer",
)
def l2_normalize(plan: dsl.Plan, src: dsl.View, *, axis: int = -1, epsilon: float = 1e-12) -> None:
    """x / sqrt(max(sum(x * x), epsilon)) along an axis.

    A quantized dst has scale 1/128 and the middle zero point, unless asked otherwise; epsilon is not used.
    """
    _along(plan, _L2_NORMALIZE, src, axis, (1 / 128, 128), epsilon=epsilon)
