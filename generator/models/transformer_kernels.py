"""The kernels that the formats' transformer operators need, beside the catalogue's."""

from __future__ import annotations

from acl_gen import dsl
from acl_gen.dsl.loops import Chunk
from acl_gen.dsl.ops.movement import copy_kernel

_BYTES = (dsl.u8, dsl.s8)
# The 8th root of the normal distribution's tail beyond t, for t up to _GELU_REACH: a minimax fit.
_TAIL_ROOT = (
    0.91700417,
    -0.091462545,
    -0.031895813,
    -0.0007509634,
    0.0015997229,
    -2.7822445e-05,
    -3.810604e-05,
    3.4282723e-06,
)
_GELU_REACH = 5.6


def quick_gelu(x: dsl.Value) -> dsl.Value:
    """GELU within 4e-7, in less than half the operations that erf takes."""
    size = dsl.minimum(abs(x), _GELU_REACH)
    square = dsl.rounded(size * size)
    *pairs, root = (size * odd + even for even, odd in zip(_TAIL_ROOT[::2], _TAIL_ROOT[1::2], strict=True))
    for pair in reversed(pairs):
        root = root * square + pair
    return dsl.maximum(x, 0) - size * root**8


@dsl.kernel(operands={"src": dsl.Input("...", dsl.u16), "dst": dsl.Output("...")})
def from_bf16(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst[...] = src.view(dsl.bf16)[...]


@dsl.kernel(
    operands={"src": dsl.Input("k"), "scale": dsl.Output("1"), "zero_point": dsl.Output("1", dsl.u8)},
)
def range_of_bytes(src: dsl.Tensor, scale: dsl.Tensor, zero_point: dsl.Tensor) -> None:
    """The quantization whose 256 steps span all the elements, and zero."""
    (k,) = src.axes
    lowest, highest = dsl.minimum(dsl.min(src[k], k), 0), dsl.maximum(dsl.max(src[k], k), 0)
    step = dsl.where(highest == lowest, 1, (highest - lowest) / dsl.u8.max)
    scale[0], zero_point[0] = step, dsl.rint(-lowest / step).astype(dsl.u8)


@dsl.kernel(
    operands={
        "src": dsl.Input("..."),
        "scale": dsl.Input("..."),
        "zero_point": dsl.Input("...", dsl.u8),
        "dst": dsl.Output("...", dsl.u8),
    }
)
def quantize_by(
    src: dsl.Tensor, scale: dsl.Tensor, zero_point: dsl.Tensor, dst: dsl.Tensor, fast_math: bool = False
) -> None:
    real = src[...] * (1 / scale[...]) if fast_math else src[...] / scale[...]
    steps = dsl.rint(real).astype(dsl.s32).astype(dsl.s16, saturate=True)
    dst[...] = dsl.saturating_add(steps, zero_point[...].astype(dsl.s16)).astype(dsl.u8, saturate=True)


@dsl.kernel(operands={"src": dsl.Input("...", dsl.u8), "dst": dsl.Output("...", dsl.s8)})
def less_128(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst[...] = (src[...] ^ 128).view(dsl.s8)


def _centred(value: dsl.Value, zero_points: dsl.Tensor | None, *index: object) -> dsl.Value:
    steps = value.astype(dsl.s32)
    return steps if zero_points is None else steps - zero_points[index].astype(dsl.s32)


@dsl.kernel(
    operands={
        "lhs": dsl.Input("... m k", _BYTES),
        "rhs": dsl.Input("... k n", _BYTES, constant=True),
        "lhs_zero": dsl.Input("... m", _BYTES, optional=True),
        "rhs_zero": dsl.Input("... n", _BYTES, constant=True, optional=True),
        "dst": dsl.Output("... m n"),
    },
    dtypes=[dsl.s32],
)
def byte_matmul(
    lhs: dsl.Tensor,
    rhs: dsl.Tensor,
    lhs_zero: dsl.Tensor | None,
    rhs_zero: dsl.Tensor | None,
    dst: dsl.Tensor,
) -> None:
    (m, n), (_, k) = dst.axes, lhs.axes
    dst[...] = dsl.sum(
        _centred(lhs[..., m, k], lhs_zero, ..., m) * _centred(rhs[..., k, n], rhs_zero, ..., n), k
    )


@dsl.kernel(
    operands={
        "src": dsl.Input("n d h w group ci", _BYTES),
        "weights": dsl.Input("kd kh kw ci group co", _BYTES, constant=True),
        "src_zero": dsl.Input("1", _BYTES),
        "weights_zero": dsl.Input("group co", _BYTES, constant=True, optional=True),
        "dst": dsl.Output("n od oh ow group co"),
    },
    dtypes=[dsl.s32],
    static=["stride", "dilation", "padding"],
)
def byte_conv(
    src: dsl.Tensor,
    weights: dsl.Tensor,
    src_zero: dsl.Tensor,
    weights_zero: dsl.Tensor | None,
    dst: dsl.Tensor,
    stride: tuple[int, ...],
    dilation: tuple[int, ...],
    padding: tuple[tuple[int, int], ...],
) -> None:
    (n, *outputs, group, co), (*taps, ci, _, _) = dst.axes, weights.axes
    extents, inputs = {}, []
    for at, label in enumerate(("od", "oh", "ow")):
        reach = (weights.shape[at] - 1) * dilation[at] + 1
        extents[label] = (src.shape[1 + at] + sum(padding[at]) - reach) // stride[at] + 1
        inputs.append(outputs[at] * stride[at] + taps[at] * dilation[at] - padding[at][0])
    dst.resize(**extents)
    x = _centred(src.border("constant", src_zero[0])[n, *inputs, group, ci], src_zero, 0)
    dst[...] = dsl.sum(x * _centred(weights[...], weights_zero, group, co), (*taps, ci))


@dsl.operator()
def rows_from(plan: dsl.Plan, table: dsl.View, *, start: int, count: int) -> None:
    """So many rows of a table, with two more axes before them."""
    rows = Chunk(start, count, start + count).of(table)[None, None]
    plan.launch(copy_kernel, rows, plan.output(rows.shape, table.dtype))
