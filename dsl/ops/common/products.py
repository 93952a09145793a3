"""What convolutions and matrix products share: their types, and the way from a sum to an output."""

from typing import Any, Literal

from acl_gen import dsl

from ...quantized import Rounding, rescale_wide, wide_sum
from .activation import ActivationLike, as_activation
from .elements import map_elements
from .fused import Fused
from .types import LAYER_TYPES

Scaling = Literal["round_twice", "round_once", "fast"]

PRODUCT_TYPES = (*LAYER_TYPES, dsl.qsymm16)
BIAS = dsl.Input("co", (dsl.s32, dsl.f32, dsl.f16, dsl.s64), constant=True, optional=True)

_ROUNDING: dict[Scaling, Rounding] = {"round_twice": "double", "round_once": "single", "fast": "fast"}


_NARROW_WEIGHTS = (dsl.f16, dsl.u16, dsl.qsymm8, dsl.qasymm8, dsl.qasymm8_signed)  # u16 holds bf16


def declare_weights(axes: str) -> dsl.Input:
    return dsl.Input(axes, (*LAYER_TYPES, dsl.qsymm8, dsl.qsymm16, dsl.u16), constant=True, scales_along="co")


def centred(tensor: dsl.Tensor, *index: Any) -> dsl.Value:
    """An element as a factor of a product: a float as it is, 8 bits as s32 steps from the zero point."""
    element = tensor[index]
    return element.astype(dsl.s32) - tensor.zero_point if tensor.dtype.is_quantized else element


def weighted_sum(
    x: dsl.Value, weight: dsl.Value, axes: Any, src: dsl.Tensor, weights: dsl.Tensor, co: dsl.Value
) -> dsl.Value:
    """Of a factor from `centred` times one from `weight_at`. With 16-bit elements it has 64 bits."""
    product = x * weight if weight.dtype == x.dtype else x.astype(dsl.f32) * weight.astype(dsl.f32)
    if src.dtype != dsl.qsymm16:
        return dsl.sum(product, axes)
    taps = [dsl.axis(extent, "tap") for extent in weights.shape[:-1]]
    return wide_sum(
        product, axes, dsl.sum(abs(centred(weights, *taps, co)).astype(dsl.s64), taps) * -dsl.s16.min
    )


def weight_at(weights: dsl.Tensor, *index: Any) -> dsl.Value:
    """Beside floats, weights may be stored in a narrower type."""
    return weights.view(dsl.bf16)[index] if weights.dtype == dsl.u16 else centred(weights, *index)


def finish(
    total: dsl.Value,
    channel: dsl.Value,
    tensors: tuple[dsl.Tensor, dsl.Tensor, dsl.Tensor | None, dsl.Tensor],
    fused: Fused,
    scaling: Scaling,
) -> dsl.Value:
    """The output element for a sum of products, given (src, weights, bias, dst)."""
    src, weights, bias, dst = tensors
    if scaling == "fast" and dst.dtype == dsl.f16:
        dsl.allow_half_sums()
    if weights.dtype.is_quantized and dst.dtype.is_float:
        total = total * weights.scales[channel]
    if bias is not None:
        total = total + (bias[channel] if bias.dtype == total.dtype else bias[channel].astype(total.dtype))
    if dst.dtype.is_float and total.dtype != dst.dtype:
        return fused.of_real(total).astype(dst.dtype)
    if not dst.dtype.is_quantized:
        return fused.of_real(total)
    factor = src.scale.astype(dsl.f64) * weights.scales[channel].astype(dsl.f64) / dst.scale.astype(dsl.f64)
    if dst.dtype != dsl.qsymm16:
        return output_stage(total, factor, dst, fused, scaling)
    if scaling == "round_once":
        steps = dsl.rescale(total, factor, "single")
    elif bias is not None and bias.dtype == dsl.s32:
        steps = dsl.rescale(total.astype(dsl.s32), factor, "double")
    else:
        steps = rescale_wide(total, factor)
    return activate_stored(steps.astype(dsl.s16, saturate=True), dst, fused)


def output_stage(
    total: dsl.Value,
    factor: dsl.Value,
    dst: dsl.Tensor,
    fused: Fused,
    scaling: Scaling,
) -> dsl.Value:
    """An s32 sum as an element of `dst`, after the activation."""
    # From there on every sum but 0 saturates. A larger factor would only make the scaled sum overflow sooner.
    factor = dsl.minimum(factor, 255.0)
    if fused.only_clamps:
        return dsl.requantize(total, factor, dst, *fused.element_bounds(dst), _ROUNDING[scaling])
    return activate_stored(dsl.requantize(total, factor, dst, rounding=_ROUNDING[scaling]), dst, fused)


def activate_stored(q: dsl.Value, dst: dsl.Tensor, fused: Fused) -> dsl.Value:
    """The activation of an element of `dst`, as a second operator would compute it."""
    if fused.only_clamps:
        return dsl.clip(q, *(bound.astype(dst.dtype) for bound in fused.element_bounds(dst)))
    return map_elements(lambda x: dsl.quantize(fused.of_real(dsl.dequantize(x, dst)), dst), q)


def check_operands(
    src: dsl.View, weights: dsl.View, bias: dsl.View | None, src_axes: str, weight_axes: str
) -> None:
    """Refuse wrong ranks and types. `src_axes` may open with "..."."""
    for name, view, axes in (("src", src, src_axes), ("weights", weights, weight_axes)):
        labels = axes.split(", ")
        fits = view.rank >= len(labels) - 1 if labels[0] == "..." else view.rank == len(labels)
        if not fits:
            raise dsl.ArgumentError(f"{name} must have the axes ({axes}), but has shape {view.shape}")
    if src.dtype not in PRODUCT_TYPES:
        raise dsl.ArgumentError(
            f"src is {src.dtype}, but must be one of {', '.join(map(str, PRODUCT_TYPES))}"
        )
    if src.dtype == dsl.qsymm16:
        allowed = [dsl.qsymm8, dsl.qasymm8_signed]
    elif src.dtype.is_quantized:
        allowed = [src.dtype, dsl.qsymm8, dsl.qsymm16]
    else:
        allowed = [*dict.fromkeys((src.dtype, *_NARROW_WEIGHTS))]
    if weights.dtype not in allowed:
        wanted = " or ".join(map(str, allowed))
        raise dsl.ArgumentError(f"weights is {weights.dtype}, but must be {wanted} for a {src.dtype} src")
    summed = dsl.s32 if src.dtype.is_quantized else src.dtype
    if bias and bias.dtype != summed and (src.dtype, bias.dtype) != (dsl.qsymm16, dsl.s64):
        raise dsl.ArgumentError(f"bias is {bias.dtype}, but must be {summed} for a {src.dtype} src")
    if bias and bias.shape != weights.shape[-1:]:
        raise dsl.ArgumentError(
            f"bias has shape {bias.shape}, but weights {weights.shape}, read as ({weight_axes}), "
            f"need {weights.shape[-1:]}"
        )
    scales = weights.quantization
    if scales and len(scales.scales) > 1 and scales.axis % weights.rank != weights.rank - 1:
        raise dsl.ArgumentError("weights need one scale, or one for each output channel along the last axis")


def stage_arguments(
    dtype: dsl.DType, activation: ActivationLike, fast_math: bool, exact: Scaling = "round_twice"
) -> dict[str, Any]:
    """A kernel's activation and `scaling`. For floats it says only whether f16 may be summed in f16."""
    arguments = as_activation(activation).arguments()
    if dtype.is_quantized or (dtype == dsl.f16 and fast_math):
        arguments["scaling"] = "fast" if fast_math else exact
    return arguments


def infer_and_launch(plan: dsl.Plan, kernel: dsl.Kernel, *inputs: Any, **arguments: Any) -> None:
    """The plan's output has the shape that the kernel infers, and the first input's type."""
    dst = plan.output(plan.infer(kernel, *inputs, **arguments), inputs[0].dtype)
    plan.launch(kernel, *inputs, dst, **arguments)
