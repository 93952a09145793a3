"""Convolutions. Tensors are channels-last, and weights end in their output channels."""

from typing import Any

from pydantic import PositiveInt

from acl_gen import dsl

from . import convolution_kernels as kernels
from . import winograd
from .common.activation import ActivationLike
from .common.products import check_operands, infer_and_launch, stage_arguments
from .common.sliding import Padding, Pair, Rounding, Triple, explicit_padding
from .matmul import fully_connected_kernel

UNPADDED = ((0, 0), (0, 0))


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f32, {"stride_3x3": 1}),
        dsl.Form(dsl.f32, {"stride_3x3": 1, "activation": "relu6"}),
        dsl.Form(dsl.f32, {"stride_3x3": 2, "activation": "relu6"}),
        dsl.Form(dsl.f16, {"multiplier": 2, "bias": True}),
        dsl.Form(dsl.qasymm8),
        dsl.Form(dsl.qasymm8_signed, {"stride_3x3": 1, "per_channel": True, "activation": "relu6"}),
        dsl.Form(dsl.qasymm8_signed, {"stride_3x3": 2, "per_channel": True, "activation": "relu6"}),
    ],
    acl="NEDepthwiseConvolutionLayer",
)
def depthwise_conv2d(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None = None,
    *,
    stride: Pair = (1, 1),
    padding: Padding = "valid",
    dilation: Pair = (1, 1),
    rounding: Rounding = "floor",
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """src (n, h, w, c) with weights (kh, kw, c * m) and bias (c * m). Output c * m + i reads channel c.

    `padding` is (before, after) for the height and the width, or "same", "same_lower" or "valid".
    `rounding` is that of the output's extents; a window that it adds reads zeros past the padding.
    Quantized weights have the type of src, or are qsymm8; they have one scale, or one for each output.
    They may be qsymm16 too, as long as each sum fits in s32. A qsymm16 src takes weights of 8 bits, and
    sums in 64 bits unless its bias is s32.
    """
    check_operands(src, weights, bias, "n, h, w, c", "kh, kw, c * m")
    channels, outputs = src.shape[3], weights.shape[2]
    multiplier = max(outputs // channels, 1) if channels else 1
    if channels * multiplier != outputs:
        raise dsl.ArgumentError(
            f"weights {weights.shape} must be laid out (kh, kw, c * m), with c = {channels} as in src"
        )
    arguments = _geometry(src, weights, stride, padding, dilation, rounding) | {"multiplier": multiplier}
    arguments |= stage_arguments(src.dtype, activation, fast_math)
    infer_and_launch(plan, _depthwise_kernel(weights, arguments), src, weights, bias, **arguments)


def _depthwise_kernel(weights: dsl.View, arguments: dict[str, Any]) -> dsl.Kernel:
    plain = (weights.shape[:2], arguments["dilation"], arguments["multiplier"]) == ((3, 3), (1, 1), 1)
    if plain and arguments["stride"] in ((1, 1), (2, 2)):
        return kernels.fixed_depthwise
    return kernels.depthwise_conv2d


def _geometry(
    src: dsl.View, weights: dsl.View, stride: Any, padding: Any, dilation: Any, rounding: Rounding
) -> dict[str, Any]:
    sides = explicit_padding(padding, src, weights.shape[: src.rank - 2], stride, dilation)
    return {"stride": stride, "padding": sides, "dilation": dilation, "rounding": rounding}


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32, {"activation": "relu"}),
        dsl.Form(dsl.f32, {"pointwise": True}),
        dsl.Form(dsl.f32, {"grouped": True}),
        dsl.Form(dsl.f32, {"winograd": True}),
        dsl.Form(dsl.f16, {"bias": True}),
        dsl.Form(dsl.qasymm8),
        dsl.Form(dsl.qasymm8_signed, {"per_channel": True, "activation": "relu"}),
        dsl.Form(dsl.qasymm8_signed, {"per_channel": True, "pointwise": True}),
        dsl.Form(dsl.qsymm16, {"activation": "relu"}),
    ],
    acl="NEConvolutionLayer",
)
def conv2d(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None = None,
    *,
    stride: Pair = (1, 1),
    padding: Padding = "valid",
    dilation: Pair = (1, 1),
    rounding: Rounding = "floor",
    groups: PositiveInt = 1,
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """src (n, h, w, ci) with weights (kh, kw, ci / groups, co) and bias (co).

    Padding, rounding and quantized weights are as in depthwise_conv2d. It needs no scratch memory, but with
    `fast_math` an f32 3x3 convolution takes [Winograd's form](guides/make-it-faster.md) where that is faster.
    """
    check_grouped(src, weights, bias, groups)
    geometry = _geometry(src, weights, stride, padding, dilation, rounding)
    stage = stage_arguments(src.dtype, activation, fast_math)
    shape = plan.infer(kernels.conv2d, src[..., : weights.shape[2]], weights, bias, **geometry, **stage)
    dst = plan.output(shape, src.dtype)
    if (
        fast_math
        and groups == 1
        and weights.dtype == src.dtype
        and (tile := winograd.best_tile(weights, dst, stride, dilation))
    ):
        winograd.launch(plan, src, weights, bias, dst, tile, geometry["padding"], stage)
    else:
        launch_conv2d(plan, src, weights, bias, dst, groups, geometry, stage)


def check_grouped(
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None,
    groups: int,
    src_axes: str = "n, h, w, ci",
    layout: str = "kh, kw, ci / groups, co",
) -> None:
    check_operands(src, weights, bias, src_axes, layout)
    if weights.shape[-2] * groups != src.shape[-1]:
        raise dsl.ArgumentError(
            f"weights {weights.shape} must be laid out ({layout}), with ci = {src.shape[-1]} "
            f"as in src and groups = {groups}"
        )
    if weights.shape[-1] % groups:
        raise dsl.ArgumentError(f"{groups} groups cannot share {weights.shape[-1]} output channels equally")


def by_group(view: dsl.View, groups: int) -> dsl.View:
    """With the channels as two axes, the group first."""
    split = view.reshape((*view.shape[:-1], groups, view.shape[-1] // groups))
    assert split, "one axis can always be split"
    return split


def launch_conv2d(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None,
    dst: dsl.View,
    groups: int,
    geometry: dict[str, Any],
    stage: dict[str, Any],
) -> None:
    """Launch the simplest kernel that covers the case."""
    arguments = geometry | stage
    _, _, inputs, outputs = weights.shape
    if groups > 1 and inputs == 1 and outputs:
        arguments["multiplier"] = outputs // groups
        plan.launch(_depthwise_kernel(weights, arguments), src, weights[:, :, 0], bias, dst, **arguments)
    elif groups > 1:
        plan.launch(
            kernels.grouped_conv2d, by_group(src, groups), weights, bias, by_group(dst, groups), **arguments
        )
    elif (weights.shape[:2], geometry["stride"], geometry["padding"]) == ((1, 1), (1, 1), UNPADDED):
        plan.launch(fully_connected_kernel, src, weights[0, 0], bias, dst, **stage)
    else:
        plan.launch(kernels.conv2d, src, weights, bias, dst, **arguments)


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f16, {"rounding": "ceil", "activation": "relu", "bias": True}),
        dsl.Form(dsl.qasymm8),
        dsl.Form(dsl.qasymm8_signed, {"per_channel": True, "activation": "relu"}),
    ],
    acl="NEConv3D",
)
def conv3d(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None = None,
    *,
    stride: Triple = (1, 1, 1),
    padding: Padding = "valid",
    dilation: Triple = (1, 1, 1),
    rounding: Rounding = "floor",
    groups: PositiveInt = 1,
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """src (n, d, h, w, ci) with weights (kd, kh, kw, ci / groups, co) and bias (co).

    Parameters are in the order depth, height, width; `Conv3dInfo.arguments()` gives them from Compute
    Library's. Unlike there, dilation, groups, per-channel weights and a fused activation work on every
    target.
    """
    layout = "kd, kh, kw, ci / groups, co" if groups > 1 else "kd, kh, kw, ci, co"
    check_grouped(src, weights, bias, groups, "n, d, h, w, ci", layout)
    arguments = _geometry(src, weights, stride, padding, dilation, rounding)
    arguments |= stage_arguments(src.dtype, activation, fast_math)
    inputs, outputs = weights.shape[3:]
    dst = plan.output(plan.infer(kernels.conv3d, src[..., :inputs], weights, bias, **arguments), src.dtype)
    if groups > 1 and inputs == 1 and outputs:
        arguments["multiplier"] = outputs // groups
        plan.launch(kernels.depthwise_conv3d, src, weights[:, :, :, 0], bias, dst, **arguments)
    elif groups > 1:
        plan.launch(
            kernels.grouped_conv3d, by_group(src, groups), weights, bias, by_group(dst, groups), **arguments
        )
    else:
        plan.launch(kernels.conv3d, src, weights, bias, dst, **arguments)
