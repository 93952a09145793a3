"""Pixel-wise and complex multiplication."""

import math
from typing import Any, Literal, TypeAlias

from acl_gen import dsl

from .common import binary, fixed_point
from .common.activation import ActivationLike, as_activation
from .common.elements import Overflow, finish
from .common.fused import Clip, Coefficients, Curve, Fused
from .common.types import FLOATS, INTEGERS, forms

_NEARLY = 1e-5  # as in Compute Library, a scale this close to 1/255 means that
Rounding: TypeAlias = Literal["to_zero", "to_nearest_up", "to_nearest_even"]

_ROUND = {"to_zero": dsl.trunc, "to_nearest_up": dsl.round_away, "to_nearest_even": dsl.rint}


def _product_type(lhs: dsl.DType, rhs: dsl.DType) -> dsl.DType:
    """The narrowest type that holds every product."""
    corners = [x * y for x in (lhs.min, lhs.max) for y in (rhs.min, rhs.max)]
    for dtype in INTEGERS:
        if dtype.min <= min(corners) and max(corners) <= dtype.max:
            return dtype
    raise dsl.ArgumentError(
        f"a product of {lhs} and {rhs} can only wrap, with no scale; cast to 32 bits first"
    )


def _shifted(product: dsl.Value, shift: int, rounding: Rounding) -> dsl.Value:
    highest = product.dtype.bits - 2
    dsl.require((shift >= 0) & (shift <= highest), f"shift must lie between 0 and {highest}")
    mask = (dsl.constant(1, product.dtype) << shift) - 1
    if rounding == "to_zero":
        return (product + dsl.where(product < 0, mask, 0)) >> shift
    floor = product >> shift
    tie_stays = product < 0 if rounding == "to_nearest_up" else (floor & 1) == 0
    return dsl.where((product & mask) > (mask >> 1) + tie_stays.astype(product.dtype), floor + 1, floor)


def _over_255(product: dsl.Value, rounding: Rounding) -> dsl.Value:
    size = abs(product) + (0 if rounding == "to_zero" else 127)  # 255 is odd, so there are no ties
    if product.dtype.bits == 16:
        quotient = (size + (size >> 8) + 1) >> 8
    elif product.dtype == dsl.s32:
        quotient = dsl.doubling_high_multiply(size, 2**38 // 255) >> 7
    else:
        quotient = dsl.truncate_divide(size, 255)
    return dsl.where(product < 0, -quotient, quotient)


def _low_bits(whole: dsl.Value) -> dsl.Value:
    """A whole f32 as s64, wrapped where a cast would saturate."""
    rest = whole - dsl.rint(whole * 2.0**-64) * 2.0**64
    return dsl.where(rest == 2.0**63, -rest, rest).astype(dsl.s64)


@dsl.kernel(operands=binary.MIXED)
def _mul(
    lhs: dsl.Tensor,
    rhs: dsl.Tensor,
    dst: dsl.Tensor,
    scale: float | None = None,
    shift: int | None = None,
    over_255: bool = False,
    overflow: Overflow = "wrap",
    rounding: Rounding = "to_zero",
    fast: bool = False,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
) -> None:
    fused = Fused(clip, activation, coefficients)
    if scale is not None:
        dsl.require((scale >= 0) & (scale < math.inf), "scale must be finite and not negative")
    if dst.dtype.is_quantized and fused.only_clamps:
        factor = dsl.constant(1 if scale is None else scale, dsl.f32)
        steps = fixed_point.steps(lhs[...], lhs) * fixed_point.steps(rhs[...], rhs)
        product = fixed_point.scaled(dst, steps, lhs.scale, rhs.scale, factor, fast=fast)
    elif dst.dtype.is_quantized or dst.dtype.is_float:
        x, y = binary.numbers(lhs, rhs, dst)
        product = x * y if scale is None else x * y * scale
    elif overflow == "wrap" and scale is None and shift is None and not over_255:
        product = lhs[...].astype(dst.dtype) * rhs[...].astype(dst.dtype)
    else:
        wide = _product_type(lhs.dtype, rhs.dtype)
        exact = lhs[...].astype(wide) * rhs[...].astype(wide)
        if shift is not None:
            exact = _shifted(exact, shift, rounding)
        elif over_255:
            exact = _over_255(exact, rounding)
        elif scale is not None:
            whole = _ROUND[rounding](exact.astype(dsl.f32) * scale)
            exact = whole.astype(dst.dtype) if overflow == "saturate" else _low_bits(whole)
        product = exact.astype(dst.dtype, saturate=overflow == "saturate")
    dst[...] = finish(product, dst, fused)


def _integer_scaling(scale: float, lhs: dsl.DType, rhs: dsl.DType) -> dict[str, Any]:
    mantissa, exponent = math.frexp(scale)
    if mantissa == 0.5 and 0 < 1 - exponent <= _product_type(lhs, rhs).bits - 2:
        return {"shift": 1 - exponent}
    return {"over_255": True} if abs(scale - 1 / 255) < _NEARLY else {"scale": scale}


@dsl.operator(
    forms=[
        *forms([*FLOATS, dsl.s32, dsl.qasymm8, dsl.qasymm8_signed, dsl.qsymm16]),
        *forms([dsl.f32], scale=0.3, activation="relu"),
        *forms([dsl.u8, dsl.s16], scale=1 / 255, overflow="saturate", rounding="to_nearest_up"),
        *forms([dsl.s16, dsl.s32], scale=1 / 256, overflow="saturate"),
        *forms([dsl.u8], rhs=dsl.s16, scale=1 / 8, rounding="to_nearest_even"),
        *forms([dsl.s8], scale=0.01, overflow="saturate", rounding="to_nearest_up"),
        *forms([dsl.qasymm8_signed], fast_math=True),
    ],
    acl="NEPixelWiseMultiplication",
)
def mul(
    plan: dsl.Plan,
    lhs: dsl.View,
    rhs: dsl.View,
    *,
    scale: float = 1.0,
    overflow: Overflow = "wrap",
    rounding: Rounding = "to_zero",
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """lhs * rhs * scale, with broadcasting.

    `overflow` and `rounding` are for plain integers, whose inputs may be narrower than dst; "to_nearest_up"
    sends ties away from zero. Scales of 1/255 and 1/2**n are exact there, and others multiply in f32.
    Two qsymm16 inputs with `dtype=s32` multiply as plain integers. Quantized products always saturate, and
    have LiteRT's bits; with `fast_math` they may be one step off.

    Unlike ACL: any scale from 0 up goes with any rounding, and negative products round as positive ones do.
    """
    arguments = as_activation(activation).arguments()
    if (lhs.dtype, rhs.dtype, plan.dtype) == (dsl.qsymm16, dsl.qsymm16, dsl.s32):
        dst = binary.output(plan, lhs, rhs, dsl.s32)
    else:
        dst = binary.widened_output(plan, lhs, rhs)
    if dst.dtype.is_float or dst.dtype.is_quantized:
        arguments |= {"scale": None if scale == 1 else scale, "fast": fast_math and dst.dtype.is_quantized}
    else:
        arguments["overflow"] = overflow
        if scale != 1:
            arguments |= {"rounding": rounding, **_integer_scaling(scale, lhs.dtype, rhs.dtype)}
    plan.launch(_mul, lhs, rhs, dst, **arguments)


@dsl.kernel(
    operands={"lhs": dsl.Input("... 2"), "rhs": dsl.Input("... 2"), "dst": dsl.Output("... 2")}, dtypes=FLOATS
)
def _complex_mul(
    lhs: dsl.Tensor,
    rhs: dsl.Tensor,
    dst: dsl.Tensor,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
) -> None:
    fused = Fused(clip, activation, coefficients)
    real = lhs[..., 0] * rhs[..., 0] - lhs[..., 1] * rhs[..., 1]
    imaginary = lhs[..., 0] * rhs[..., 1] + lhs[..., 1] * rhs[..., 0]
    dst[..., 0] = finish(real, dst, fused)
    dst[..., 1] = finish(imaginary, dst, fused)


@dsl.operator(forms=forms(FLOATS), acl="NEComplexPixelWiseMultiplication")
def complex_mul(plan: dsl.Plan, lhs: dsl.View, rhs: dsl.View, *, activation: ActivationLike = None) -> None:
    """The complex product, with broadcasting. An activation acts on each part.

    Unlike ACL: the real and imaginary parts lie along a last axis of 2, not in two channels.
    """
    for name, view in (("lhs", lhs), ("rhs", rhs)):
        if view.shape[-1:] != (2,):
            raise dsl.ArgumentError(
                f"{name} has shape {view.shape}, but needs a last axis of 2: real, imaginary"
            )
    dst = binary.output(plan, lhs, rhs)
    plan.launch(_complex_mul, lhs, rhs, dst, **as_activation(activation).arguments())
