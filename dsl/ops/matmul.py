"""Matrix products."""

from acl_gen import dsl

from .common.activation import ActivationLike
from .common.fused import Clip, Coefficients, Curve, Fused
from .common.products import (
    BIAS,
    PRODUCT_TYPES,
    Scaling,
    centred,
    check_operands,
    declare_weights,
    finish,
    infer_and_launch,
    output_stage,
    stage_arguments,
    weight_at,
    weighted_sum,
)
from .common.types import LAYER_TYPES


@dsl.kernel(
    operands={
        "src": dsl.Input("... ci"),
        "weights": declare_weights("ci co"),
        "bias": BIAS,
        "dst": dsl.Output("... co"),
    },
    dtypes=PRODUCT_TYPES,
    name="fully_connected",
)
def fully_connected_kernel(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_once",
) -> None:
    """Each row of src times the weights, plus the bias."""
    ci, co = weights.axes
    total = weighted_sum(centred(src, ..., ci), weight_at(weights, ci, co), ci, src, weights, co)
    dst[..., co] = finish(
        total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), scaling
    )


@dsl.kernel(operands={"src": dsl.Input("...", dsl.f32), "dst": dsl.Output("...", dsl.u16)})
def to_bf16(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.view(dsl.bf16)[...] = src[...]


@dsl.kernel(
    operands={
        "src": dsl.Input("... ci", dsl.u16),
        "weights": dsl.Input("ci co", dsl.u16, constant=True),
        "bias": BIAS,
        "dst": dsl.Output("... co"),
    }
)
def bf16_product(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    bias: dsl.Tensor | None,
    dst: dsl.Tensor,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
) -> None:
    """As fully_connected, where both factors are bf16."""
    ci, co = weights.axes
    total = dsl.sum(src.view(dsl.bf16)[..., ci] * weights.view(dsl.bf16)[ci, co], ci)
    dst[..., co] = finish(total, co, (src, weights, bias, dst), Fused(clip, activation, coefficients), "fast")


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f16, {"activation": "relu", "bias": True}),
        dsl.Form(dsl.qasymm8),
        dsl.Form(dsl.qasymm8_signed, {"per_channel": True, "activation": "relu"}),
        dsl.Form(dsl.qsymm16),
    ],
    acl="NEFullyConnectedLayer",
)
def fully_connected(
    plan: dsl.Plan,
    src: dsl.View,
    weights: dsl.View,
    bias: dsl.View | None = None,
    *,
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """src (..., ci) times weights (ci, co), plus bias (co). A quantized sum is rounded once, ties away.

    Beside floats, the weights of this and of the convolutions may be f16, quantized bytes, or bf16 held in
    u16. With `fast_math`, f16 may be summed in f16, and rows that meet bf16 here are rounded to bf16.
    """
    check_operands(src, weights, bias, "..., ci", "ci, co")
    if src.shape[-1] != weights.shape[0]:
        raise dsl.ArgumentError(
            f"weights {weights.shape} must be laid out (ci, co), with ci = {src.shape[-1]} as in src "
            f"{src.shape}; transpose weights that are stored (co, ci)"
        )
    dst = plan.output((*src.shape[:-1], weights.shape[1]), src.dtype)
    arguments = stage_arguments(src.dtype, activation, fast_math, "round_once")
    if fast_math and (src.dtype, weights.dtype) == (dsl.f32, dsl.u16):
        rounded = plan.temporary(src.shape, dsl.u16)
        plan.launch(to_bf16, src, rounded)
        plan.launch(bf16_product, rounded, weights, bias, dst, **arguments)
    else:
        plan.launch(fully_connected_kernel, src, weights, bias, dst, **arguments)


def _batch_matmul(
    lhs: dsl.Tensor,
    rhs: dsl.Tensor,
    dst: dsl.Tensor,
    clip: Clip = None,
    activation: Curve = "identity",
    coefficients: Coefficients = (),
    scaling: Scaling = "round_twice",
) -> None:
    """The product of each pair of matrices."""
    fused = Fused(clip, activation, coefficients)
    m, n = dst.axes
    _, k = lhs.axes
    total = dsl.sum(centred(lhs, ..., m, k) * centred(rhs, ..., k, n), k)
    if dst.dtype.is_quantized:
        factor = lhs.scale.astype(dsl.f64) * rhs.scale.astype(dsl.f64) / dst.scale.astype(dsl.f64)
        dst[..., m, n] = output_stage(total, factor, dst, fused, scaling)
    else:
        if scaling == "fast":
            dsl.allow_half_sums()
        dst[..., m, n] = fused.of_real(total)


_BATCH_MATMUL = {
    constant: dsl.kernel(
        operands={
            "lhs": dsl.Input("... m k"),
            "rhs": dsl.Input("... k n", constant=constant),
            "dst": dsl.Output("... m n"),
        },
        dtypes=LAYER_TYPES,
        name="batch_matmul_constant" if constant else "batch_matmul",
    )(_batch_matmul)
    for constant in (False, True)
}


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.f16, {"constant_rhs": True}),
        dsl.Form(dsl.qasymm8_signed),
    ],
    acl="NEMatMul",
)
def batch_matmul(
    plan: dsl.Plan,
    lhs: dsl.View,
    rhs: dsl.View,
    *,
    transpose_lhs: bool = False,
    transpose_rhs: bool = False,
    constant_rhs: bool = False,
    activation: ActivationLike = None,
    fast_math: bool = False,
) -> None:
    """lhs (..., m, k) times rhs (..., k, n); the leading axes broadcast.

    A transposed operand has its last two axes the other way round. `constant_rhs` packs rhs ahead of time.
    """
    lhs, rhs = _matrices("lhs", lhs, transpose_lhs), _matrices("rhs", rhs, transpose_rhs)
    if lhs.shape[-1] != rhs.shape[-2]:
        raise dsl.ArgumentError(
            f"lhs has {lhs.shape[-1]} columns and rhs has {rhs.shape[-2]} rows; they must be equal, "
            "so check transpose_lhs and transpose_rhs"
        )
    arguments = stage_arguments(lhs.dtype, activation, fast_math)
    infer_and_launch(plan, _BATCH_MATMUL[constant_rhs], lhs, rhs, **arguments)


def _matrices(name: str, view: dsl.View, transposed: bool) -> dsl.View:
    if view.rank < 2:
        raise dsl.ArgumentError(f"{name} has shape {view.shape}, but needs two axes or more; add one of 1")
    return view.transpose([*range(view.rank - 2), view.rank - 1, view.rank - 2]) if transposed else view
