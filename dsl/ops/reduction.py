"""Reductions over any set of axes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from acl_gen import dsl

from ..quantized import fixed_point, multiply_fixed, offset
from .common.axes import Axes, checked_axes
from .common.types import LAYER_TYPES

_INTEGERS = (dsl.u8, dsl.s8, dsl.u16, dsl.s16, dsl.u32, dsl.s32, dsl.s64)
_POSITIONS = (dsl.s32, dsl.u32, dsl.s64)
_MAX_BYTES_SUMMED = 1 << 23


def _reduced(src: dsl.Tensor, dst: dsl.Tensor) -> tuple[dsl.Value, Sequence[dsl.Value], dsl.Value]:
    """The element to combine, the axes to combine it over, and the count of elements."""
    rank = len(src.axes) - len(dst.axes)
    one = dsl.maximum(1, 1)  # as an index, so that a product over no axes is one too
    return src[..., *src.axes], src.axes[:rank], math.prod(src.shape[:rank], start=one)


def _total(src: dsl.Tensor, dst: dsl.Tensor, mean: bool) -> dsl.Value:
    x, axes, count = _reduced(src, dst)
    if src.dtype.is_float:
        return dsl.mean(x, axes) if mean else dsl.sum(x, axes)
    if not src.dtype.is_quantized:
        if mean:
            return dsl.truncate_divide(dsl.sum(x.astype(dsl.s64), axes), count).astype(dst.dtype)
        return dsl.sum(x, axes)
    dsl.require(count <= _MAX_BYTES_SUMMED, f"a quantized sum holds at most {_MAX_BYTES_SUMMED} elements")
    total = dsl.sum(x.astype(dsl.s32), axes) - src.zero_point * count
    # Past this factor every sum but 0 saturates anyway, and the scaled sum would overflow.
    largest = (255 * count if mean else dsl.constant(255, dsl.s32)).astype(dsl.f64)
    factor = src.scale.astype(dsl.f64) / dst.scale.astype(dsl.f64)
    multiplier, shift = fixed_point(dsl.minimum(factor, largest))
    if mean:
        # The division goes into the multiplier, which is first scaled up so as to keep its bits.
        divisor = dsl.maximum(count, 1).astype(dsl.s32)
        gain = dsl.minimum(31 - dsl.leading_zeros(divisor), 31 + shift)
        scaled = multiplier.astype(dsl.s64) << gain.astype(dsl.s64)
        multiplier, shift = dsl.truncate_divide(scaled, divisor.astype(dsl.s64)).astype(dsl.s32), shift - gain
    return offset(multiply_fixed(total, multiplier, shift), dst.zero_point, dst.dtype)


def _reduce_sum(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The sum over the k axes."""
    dst[...] = _total(src, dst, mean=False)


def _reduce_mean(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The mean over the k axes."""
    dst[...] = _total(src, dst, mean=True)


def _reduce_prod(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The product over the k axes."""
    x, axes, _ = _reduced(src, dst)
    dst[...] = dsl.quantize(dsl.prod(dsl.dequantize(x, src), axes), dst)


def _reduce_min(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The smallest element over the k axes."""
    x, axes, _ = _reduced(src, dst)
    dst[...] = dsl.quantize(dsl.dequantize(dsl.min(x, axes), src), dst)


def _reduce_max(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The largest element over the k axes."""
    x, axes, _ = _reduced(src, dst)
    dst[...] = dsl.quantize(dsl.dequantize(dsl.max(x, axes), src), dst)


def _position(
    search: Callable[[dsl.Value, Sequence[dsl.Value]], dsl.Value],
    src: dsl.Tensor,
    dst: dsl.Tensor,
    last: bool,
) -> dsl.Value:
    x, axes, count = _reduced(src, dst)
    if not last:
        return search(x, axes).astype(dst.dtype)
    backwards = (extent - 1 - axis for axis, extent in zip(axes, src.shape, strict=False))
    return (count - 1 - search(src[..., *backwards, *dst.axes], axes)).astype(dst.dtype)


def _argmin(src: dsl.Tensor, dst: dsl.Tensor, last: bool = False) -> None:
    """The position of the smallest element over the k axes."""
    dst[...] = _position(dsl.argmin, src, dst, last)


def _argmax(src: dsl.Tensor, dst: dsl.Tensor, last: bool = False) -> None:
    """The position of the largest element over the k axes."""
    dst[...] = _position(dsl.argmax, src, dst, last)


@functools.cache
def _kernel(body: Callable[..., None], count: int, columns: bool) -> dsl.Kernel:
    """`count` axes are reduced. They come last, but for `columns` one more axis follows them."""
    reduced = ["k"] if count == 1 else [f"k{at}" for at in range(count)]
    inner = ["c"] if columns else []
    name = body.__name__.strip("_")
    if columns:
        name += "_columns"
    if count != 1:
        name += f"_{count}d"
    positions = _POSITIONS if body in (_argmin, _argmax) else None
    return dsl.kernel(
        operands={
            "src": dsl.Input(" ".join(["...", *reduced, *inner])),
            "dst": dsl.Output(" ".join(["...", *inner]), positions),
        },
        dtypes=(*LAYER_TYPES, *_INTEGERS),
        name=name,
    )(body)


def _reduce(
    plan: dsl.Plan, body: Callable[..., None], src: dsl.View, axis: Axes, keepdims: bool, **arguments: Any
) -> None:
    axes = checked_axes(axis, src)
    kept = [at for at in range(src.rank) if at not in axes]
    shape = [1 if at in axes else n for at, n in enumerate(src.shape) if keepdims or at in kept]
    if body in (_argmin, _argmax):
        dst = plan.output(shape, plan.dtype or dsl.s32)
    else:
        dst = plan.output(shape, src.dtype, src.quantization)
    if keepdims:
        dst = dst[tuple(0 if at in axes else slice(None) for at in range(src.rank))]
    inner = [at for at in kept[-1:] if at == src.rank - 1]
    outer = kept[: len(kept) - len(inner)]
    moved = src.transpose([*outer, *axes, *inner])
    count = math.prod(src.shape[at] for at in axes)
    if len(axes) > 1:
        moved = moved.reshape([*dst.shape[: len(outer)], count, *dst.shape[len(outer) :]]) or moved
    kernel = _kernel(body, moved.rank - len(kept), columns=bool(inner))
    plan.launch(kernel, moved, dst, **arguments)


def _forms(*dtypes: dsl.DType) -> list[dsl.Form]:
    """Floats along rows and along columns, and the other types taking turns."""
    return [
        dsl.Form(dtype, {"columns": True} if at % 2 else {}) for at, dtype in enumerate((dsl.f32, *dtypes))
    ]


@dsl.operator(forms=_forms(dsl.f32, dsl.qasymm8_signed), acl="NEReductionOperation (SUM)")
def reduce_sum(plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False) -> None:
    """The sum over an axis, several or all. Integers wrap; quantized sums are requantized and saturate."""
    _reduce(plan, _reduce_sum, src, axis, keepdims)


@dsl.operator(forms=_forms(dsl.qasymm8_signed, dsl.qasymm8, dsl.f16), acl="NEReduceMean")
def reduce_mean(plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False) -> None:
    """The mean over an axis, several or all. Integers truncate. Over nothing it is NaN, or else zero."""
    _reduce(plan, _reduce_mean, src, axis, keepdims)


@dsl.operator(forms=_forms(dsl.s32), acl="NEReductionOperation (PROD)")
def reduce_prod(plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False) -> None:
    """The product over an axis, several or all. Integers wrap.

    Quantized elements are multiplied in f32, in no fixed order, so targets may differ by one step.
    """
    _reduce(plan, _reduce_prod, src, axis, keepdims)


@dsl.operator(forms=_forms(dsl.qasymm8), acl="NEReductionOperation (MIN)")
def reduce_min(plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False) -> None:
    """The smallest element over an axis, several or all; NaN if any is. Over nothing it is the highest."""
    _reduce(plan, _reduce_min, src, axis, keepdims)


@dsl.operator(forms=_forms(dsl.f16), acl="NEReductionOperation (MAX)")
def reduce_max(plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False) -> None:
    """The largest element over an axis, several or all; NaN if any is. Over nothing it is the lowest."""
    _reduce(plan, _reduce_max, src, axis, keepdims)


@dsl.operator(forms=_forms(dsl.s32), acl="NEArgMinMaxLayer (ARG_IDX_MIN)")
def argmin(
    plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False, last: bool = False
) -> None:
    """The position of the smallest element, found as in argmax."""
    _reduce(plan, _argmin, src, axis, keepdims, last=last)


@dsl.operator(forms=_forms(dsl.qasymm8_signed), acl="NEArgMinMaxLayer (ARG_IDX_MAX)")
def argmax(
    plan: dsl.Plan, src: dsl.View, *, axis: Axes = None, keepdims: bool = False, last: bool = False
) -> None:
    """The position of the first largest element or NaN, or of the `last`. Several axes count in C order.

    It is s32, or by `dtype` u32 or s64.
    """
    _reduce(plan, _argmax, src, axis, keepdims, last=last)
