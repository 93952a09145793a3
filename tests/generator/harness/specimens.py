"""Correct kernels of each kind that the harness derives cases for."""

from typing import Literal

import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("rows cols"), "dst": dsl.Output("rows")})
def row_variance(src, dst):
    row, col = src.axes
    mean = dsl.mean(src[row, col], col)
    dst[row] = dsl.mean(src[row, col] * src[row, col], col) - mean * mean


@row_variance.reference
def _(src):
    return src.var(axis=1)


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n")})
def cancelling(src, dst):
    (n,) = dst.axes
    dst[n] = dsl.exp(src[n] / 4096) - 1


@cancelling.reference
def _(src):
    return np.expm1(src / 4096)


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n", dsl.s32)})
def bucket(src, dst, per_unit: float = 1e6):
    (n,) = dst.axes
    dst[n] = dsl.floor(src[n] * per_unit).astype(dsl.s32)


@bucket.reference
def _(src, per_unit):
    return np.floor(src * per_unit)


@dsl.kernel(
    operands={"src": dsl.Input("w"), "taps": dsl.Input("k", constant=True), "dst": dsl.Output("x")},
    static=["k"],
)
def decimate(src, taps, dst, stride: int):
    (width,), (size,), (k,) = src.shape, taps.shape, taps.axes
    dsl.require(stride >= 1, "stride must be positive")
    dsl.require(width >= size, "src must be as long as taps")
    dst.resize(x=(width - size) // stride + 1)
    (x,) = dst.axes
    dst[x] = dsl.sum(src.border("checked")[x * stride + k] * taps[k], k)


@decimate.reference
def _(src, taps, stride):
    return np.correlate(src, taps)[::stride]


@dsl.kernel(
    operands={
        "terms": dsl.Input("... c", variadic=True),
        "low": dsl.Output("... c"),
        "high": dsl.Output("... c"),
    },
    dtypes=[dsl.s16],
)
def extremes(terms, low, high):
    least = most = terms[0][...]
    for term in terms[1:]:
        least, most = dsl.minimum(least, term[...]), dsl.maximum(most, term[...])
    low[...], high[...] = least, most


@extremes.reference
def _(terms):
    return np.min(terms, axis=0), np.max(terms, axis=0)


@dsl.kernel(operands={"total": dsl.InOut("n"), "step": dsl.Input("n", optional=True)})
def accumulate(total, step, sign: Literal["plus", "minus"]):
    (n,) = total.axes
    change = 1 if step is None else step[n]
    total[n] = total[n] + change if sign == "plus" else total[n] - change


@accumulate.reference
def _(total, step, sign):
    return total + (1 if step is None else step) * (1 if sign == "plus" else -1)


@dsl.kernel(operands={"src": dsl.Input("n", [dsl.qasymm8, dsl.qasymm8_signed]), "dst": dsl.Output("n")})
def to_real(src, dst):
    (n,) = dst.axes
    dst[n] = (src[n].astype(dsl.s32) - src.zero_point).astype(dsl.f32) * src.scale


@to_real.reference
def _(src, src_scale, src_zero_point):
    return (src.astype(int) - src_zero_point) * src_scale


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, steps={"w": 8}, leftover="padded")
def doubled(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w] * 2


@dsl.kernel(operands={"src": dsl.Input("a"), "dst": dsl.Output("b")}, dtypes=[dsl.u8])
def every_third(src, dst):
    dsl.require(src.shape[0] == 3 * dst.shape[0] + 100, "src must have 3 b + 100 elements")
    (b,) = dst.axes
    dst[b] = src[3 * b + 100]


@every_third.reference
def _(src):
    return src[100::3]
