"""Kernels for arithmetic that only TFLite and Circle have."""

from acl_gen import dsl
from acl_gen.dsl.ops.common import binary, fixed_point
from acl_gen.dsl.ops.common.elements import BINARY, UNARY
from acl_gen.dsl.ops.common.types import FLOATS, INTEGERS
from acl_gen.dsl.ops.normalization import softmax_in_fixed_point
from acl_gen.dsl.quantized import shift_away

_RESCALED = (dsl.u8, dsl.s8, dsl.s16, dsl.s32)


@dsl.kernel(operands=UNARY, dtypes=[dsl.s16])
def shift_right(src: dsl.Tensor, dst: dsl.Tensor, count: int) -> None:
    """src / 2**count, with ties away from zero."""
    dst[...] = shift_away(src[...].astype(dsl.s32), dsl.constant(count, dsl.s32)).astype(dsl.s16)


@dsl.kernel(
    operands={"src": dsl.Input("... k"), "dst": dsl.Output("... k", dsl.s16)},
    dtypes=[dsl.qasymm8, dsl.qasymm8_signed],
)
def wide_softmax(src: dsl.Tensor, dst: dsl.Tensor, beta: float = 1.0) -> None:
    """Softmax along k, in 65,536ths above the lowest s16."""
    dsl.require(beta > 0, "beta must be above 0")
    dst[...] = softmax_in_fixed_point(src, beta, dst.dtype)


@dsl.kernel(
    operands={
        "src": dsl.Input("...", FLOATS),
        "zero_points": dsl.Input("...", dsl.f32),
        "scales": dsl.Input("...", dsl.f32),
        "dst": dsl.Output("...", INTEGERS),
    },
    name="quantize",
)
def _quantize_plain(src: dsl.Tensor, zero_points: dsl.Tensor, scales: dsl.Tensor, dst: dsl.Tensor) -> None:
    steps = dsl.round_away(src[...].astype(dsl.f32) / scales[...])
    dst[...] = (dsl.where(dsl.isnan(steps), 0, steps) + zero_points[...]).astype(dst.dtype)


@dsl.operator()
def quantize_plain(plan: dsl.Plan, src: dsl.View, zero_points: dsl.View, scales: dsl.View) -> None:
    """As quantize, to the integers of `dtype=`, for a quantization that no quantized type can express."""
    assert plan.dtype
    plan.launch(_quantize_plain, src, zero_points, scales, plan.output(src.shape, plan.dtype))


@dsl.kernel(
    operands={"src": dsl.Input("...", _RESCALED), "dst": dsl.Output("...", _RESCALED)}, name="requantize"
)
def _requantize_plain(
    src: dsl.Tensor, dst: dsl.Tensor, scales: tuple[float, float], zero_points: tuple[int, int]
) -> None:
    old, new = (dsl.constant(scale, dsl.f32).astype(dsl.f64) for scale in scales)
    factor = dsl.minimum(old / new, 2.0**28)
    # A factor above 1 starts with a left shift, which must not overflow.
    limit = dsl.s32.max >> dsl.maximum(dsl.fixed_point(factor)[1], 0)
    steps = dsl.clip(dsl.saturating_subtract(src[...].astype(dsl.s32), zero_points[0]), -limit, limit)
    dst[...] = dsl.saturating_add(dsl.rescale(steps, factor), zero_points[1]).astype(dst.dtype, saturate=True)


@dsl.operator()
def requantize_plain(
    plan: dsl.Plan, src: dsl.View, *, scales: tuple[float, float], zero_points: tuple[int, int]
) -> None:
    """As requantize, between plain integers. Each pair is for src, and then for dst."""
    assert plan.dtype
    plan.launch(
        _requantize_plain, src, plan.output(src.shape, plan.dtype), scales=scales, zero_points=zero_points
    )


@dsl.kernel(
    operands={
        "src": dsl.Input("...", dsl.qsymm16),
        "slope": dsl.Input("...", dsl.qasymm8_signed),
        "dst": dsl.Output("...", dsl.qsymm16),
    },
    name="prelu",
)
def _wide_prelu(src: dsl.Tensor, slope: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst[...] = fixed_point.prelu(src, slope, dst)


@dsl.operator()
def wide_prelu(plan: dsl.Plan, src: dsl.View, slope: dsl.View) -> None:
    """PReLU of 16-bit elements, whose slopes have 8 bits."""
    plan.launch(_wide_prelu, src, slope, binary.output(plan, src, slope))


@dsl.kernel(operands=BINARY, dtypes=[dsl.s32], name="power")
def _integer_power(lhs: dsl.Tensor, rhs: dsl.Tensor, dst: dsl.Tensor) -> None:
    base, exponent = lhs[...], rhs[...]
    result, square = dsl.constant(1, dsl.s32), base
    for bit in range(dsl.s32.bits - 1):
        result = dsl.where(exponent >> bit & 1 == 1, result * square, result)
        square = square * square
    dst[...] = dsl.where((exponent >= 0) | (abs(base) == 1), result, 0)


@dsl.operator()
def integer_power(plan: dsl.Plan, lhs: dsl.View, rhs: dsl.View) -> None:
    """lhs to the power rhs, with broadcasting. It wraps, and a fraction is rounded toward zero."""
    plan.launch(_integer_power, lhs, rhs, binary.output(plan, lhs, rhs))
