"""Kernels with outputs of different axes, with an axis twice, and with tables."""

import numpy as np

from acl_gen import dsl

GAMMA = np.round(255 * (np.arange(256) / 255) ** 0.45).astype(np.uint8)
WINDOW = np.hanning(37)
WEIGHTS = [[1, -2, 3], [-(2**31), 5, 2**31 - 1]]


@dsl.kernel(
    operands={"src": dsl.Input("n h w"), "rows": dsl.Output("n h"), "columns": dsl.Output("n w")},
    dtypes=[dsl.s32],
)
def projections(src, rows, columns):
    n, h, w = src.axes
    rows[n, h] = dsl.sum(src[n, h, w], w)
    columns[n, w] = dsl.sum(src[n, h, w], h)


projections.reference(lambda src: (src.sum(2, dtype=np.int32), src.sum(1, dtype=np.int32)))


@dsl.kernel(operands={"src": dsl.Input("n n"), "dst": dsl.Output("n n")})
def symmetric_part(src, dst):
    i, j = dst.axes
    dst[i, j] = src[i, j] + src[j, i]


symmetric_part.reference(lambda src: src + src.T)


@dsl.kernel(operands={"src": dsl.Input("n n"), "dst": dsl.Output("n")})
def diagonal(src, dst):
    (n,) = dst.axes
    dst[n] = src[n, n]


diagonal.reference(lambda src: np.diag(src))


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("n n")})
def outer_product(src, dst):
    i, j = dst.axes
    dst[i, j] = src[i] * src[j]


outer_product.reference(lambda src: np.outer(src, src))


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def corrected(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.table(GAMMA)[src[h, w]]


corrected.reference(lambda src: GAMMA[src])


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.f32, dsl.f16])
def windowed(src, dst):
    h, w = dst.axes
    dst[h, w] = src[h, w] * dsl.table(WINDOW, src.dtype).border("constant", 1.0)[w]


windowed.reference(lambda src: src * np.pad(WINDOW, (0, src.shape[1]), constant_values=1)[: src.shape[1]])


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.s32])
def weighted(src, dst):
    h, w = dst.axes
    k, weights = dsl.axis(3), dsl.table(WEIGHTS)
    dst[h, w] = dsl.sum(src.border("edge")[h, w + k] * weights[h % 2, k], k) + weights[0, 1]


@weighted.reference
def _(src):
    taps = np.lib.stride_tricks.sliding_window_view(np.pad(src, ((0, 0), (0, 2)), "edge"), 3, axis=1)
    return (taps * np.array(WEIGHTS, np.int32)[np.arange(len(src)) % 2, None]).sum(2, dtype=np.int32) - 2
