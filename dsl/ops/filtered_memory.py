"""A layer that filters each of its features over the last few steps."""

from acl_gen import dsl

from .common.activation import ActivationLike, as_activation
from .common.fused import Clip, Coefficients, Curve, Fused
from .common.products import centred
from .movement import copy_kernel
from .recurrence import check_shapes, launch_product

_BYTES = dsl.qasymm8_signed
_REMEMBERED = (dsl.f32, dsl.qsymm16)


@dsl.kernel(
    operands={
        "src": dsl.Input("b ci"),
        "weights": dsl.Input("ci f", (dsl.qsymm8, _BYTES), constant=True),
        "dst": dsl.Output("b f", dsl.qsymm16),
    },
    dtypes=[_BYTES],
)
def svdf_features(src: dsl.Tensor, weights: dsl.Tensor, dst: dsl.Tensor) -> None:
    (b, f), ci = dst.axes, src.axes[1]
    total = dsl.sum(centred(src, b, ci) * weights[ci, f].astype(dsl.s32), ci)
    dst[b, f] = dsl.requantize(total, src.scale * weights.scale / dst.scale, dst)


@dsl.kernel(
    operands={
        "memory": dsl.Input("b unit r k", _REMEMBERED),
        "taps": dsl.Input("unit r k", _REMEMBERED),
        "bias": dsl.Input("unit", (dsl.f32, dsl.s32), optional=True),
        "dst": dsl.Output("b unit"),
    },
    dtypes=[dsl.f32, _BYTES],
)
def svdf_filter(
    memory: dsl.Tensor,
    taps: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
) -> None:
    b, unit, r, k = memory.axes
    total = dsl.sum(centred(memory, b, unit, r, k) * centred(taps, unit, r, k), (r, k))
    total = total if bias is None else total + bias[unit]
    if dst.dtype.is_float:
        dst[b, unit] = Fused(clip, activation, coefficients).of_real(total)
    else:
        dst[b, unit] = dsl.requantize(total, memory.scale * taps.scale / dst.scale, dst)


@dsl.operator(forms=[dsl.Form(dsl.f32, {"activation": "relu"}), dsl.Form(_BYTES)])
def svdf(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    taps: dsl.View,
    memory: dsl.View,
    bias: dsl.View | None = None,
    *,
    rank: int = 1,
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """One step of a layer that filters features over time.

    src (batch, ci) times weights (ci, features) joins the end of `memory` (batch, features, steps). Each
    output sums `rank` neighbouring features, weighted by `taps` (features, steps), and the bias. The second
    output is the next memory. For signed bytes the memory and the taps are qsymm16, and there is no
    activation.
    """
    if src.rank != 2 or taps.rank != 2 or rank < 1 or taps.shape[0] % rank or not taps.shape[1]:
        raise dsl.ArgumentError(
            f"src {src.shape} and taps {taps.shape} need 2 axes, and the rank must divide the features"
        )
    batch, (features, steps) = src.shape[0], taps.shape
    check_shapes(weights=(weights, (src.shape[1], features)), memory=(memory, (batch, features, steps)))
    chosen, units = as_activation(activation), features // rank
    if src.quantization and chosen.function != "identity":
        raise dsl.ArgumentError("bytes take no activation; let the output's range do its work")
    dst, following = (
        plan.output((batch, units), src.dtype),
        plan.output(memory.shape, memory.dtype, memory.quantization),
    )
    plan.launch(copy_kernel, memory[..., 1:], following[..., :-1])
    if src.quantization:
        plan.launch(svdf_features, src, weights, following[..., -1])
    else:
        launch_product(plan, src, weights, None, following[..., -1], fast_math)
    rows, by_unit = following.reshape((batch, units, rank, steps)), taps.reshape((units, rank, steps))
    plan.launch(svdf_filter, rows, by_unit, bias, dst, **chosen.arguments())
