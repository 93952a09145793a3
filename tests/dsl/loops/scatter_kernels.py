"""Kernels that write at computed indices, and sums that become scatters."""

import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("256", dsl.s32)}, dtypes=[dsl.u8])
def counted(src, dst):
    h, w = src.axes
    dst[src[h, w]] += 1


counted.reference(lambda src: np.bincount(src.ravel(), minlength=256).astype(np.int32))


@dsl.kernel(operands={"src": dsl.Input("h w 3"), "dst": dsl.Output("32 3", dsl.u32)}, dtypes=[dsl.u8])
def counted_by_colour(src, dst):
    h, w, c = src.axes
    dst[src[h, w, c] >> 3, c] += 1


@counted_by_colour.reference
def _(src):
    return np.stack([np.bincount(src[..., c].ravel() >> 3, minlength=32) for c in range(3)], 1).astype(
        np.uint32
    )


ROWS = dsl.Input("n", dsl.s32, between=(-2, 12))


@dsl.kernel(
    operands={"rows": ROWS, "src": dsl.Input("n c"), "dst": dsl.Output("10 c")}, dtypes=[dsl.f32, dsl.s16]
)
def segment_sums(rows, src, dst):
    n, c = src.axes
    dst[rows[n], c] += src[n, c] * 2


@segment_sums.reference
def _(rows, src):
    return np.stack([(src[rows == row] * 2).sum(0, dtype=src.dtype) for row in range(10)])


@dsl.kernel(operands={"rows": ROWS, "src": dsl.Input("n"), "dst": dsl.Output("b")})
def last_wins(rows, src, dst, size: int = 9):
    dst.resize(b=size)
    (n,), (b,) = src.axes, dst.axes
    dst[b] = -1.0
    dst.update(rows[n], src[n], where=src[n] > 0)


@last_wins.reference
def _(rows, src, size):
    result = np.full(size, -1.0)
    for row, value in zip(*np.broadcast_arrays(rows, src), strict=True):
        if 0 <= row < size and value > 0:
            result[row] = value
    return result


@dsl.kernel(operands={"rows": ROWS, "src": dsl.Input("n"), "both": dsl.InOut("b")}, dtypes=[dsl.s32])
def in_order(rows, src, both):
    """Updates that do not commute, a border mode, and a second scatter."""
    (n,) = src.axes
    both[rows[n]] = both[rows[n]] * 3 + src[n]
    wrapped = both.border("wrap")
    wrapped[n + 1] = dsl.maximum(wrapped[n + 1], src[n])


@in_order.reference
def _(rows, src, both):
    result = both.copy()
    with np.errstate(over="ignore"):
        for row, value in zip(rows, src, strict=True):
            if 0 <= row < len(both):
                result[row] = result[row] * np.int32(3) + value
    np.maximum.at(result, (np.arange(len(src)) + 1) % len(both), src)
    return result


@dsl.kernel(operands={"new": dsl.Input("t c"), "cache": dsl.InOut("n c")})
def appended(new, cache, position: int = 1):
    t, c = new.axes
    cache[position + t, c] = new[t, c]


@appended.reference
def _(new, cache, position):
    result = cache.copy()
    for t, row in enumerate(new):
        if 0 <= position + t < len(cache):
            result[position + t] = row
    return result


@dsl.kernel(operands={"src": dsl.Input("... w"), "dst": dsl.Output("... 16", dsl.s32)}, dtypes=[dsl.s8])
def counted_by_row(src, dst):
    (w,) = src.axes
    dst[..., src[..., w] >> 3] -= 1


counted_by_row.reference(lambda src: -((src[..., None] >> 3) == np.arange(16)).sum(-2, dtype=np.int32))


@dsl.kernel(operands={"src": dsl.Input("n"), "dst": dsl.Output("b", dsl.s32)}, dtypes=[dsl.u8])
def masked_count(src, dst, bins: int = 200):
    dst.resize(b=bins)
    (n,), (b,) = src.axes, dst.axes
    dst[b] = dsl.sum((src[n].astype(dsl.s32) == b).astype(dsl.s32), n)


masked_count.reference(lambda src, bins: (src[:, None] == np.arange(bins)).sum(0, dtype=np.int32))


@dsl.kernel(operands={"rows": ROWS, "src": dsl.Input("n c"), "dst": dsl.Output("10 c")})
def masked_halves(rows, src, dst):
    n, (b, c) = src.axes[0], dst.axes
    dst[b, c] = dsl.sum(dsl.where(rows[n] == b, src[n, c], 0.0), n) * 0.5 + 1


masked_halves.reference(lambda rows, src: np.stack([src[rows == row].sum(0) * 0.5 + 1 for row in range(10)]))


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w", dsl.s32)}, dtypes=[dsl.u8])
def ranked(src, dst):
    """A scatter and a scan in stages: how many pixels are at most as bright."""
    h, w = dst.axes

    @dsl.stage(shape=256, place="whole")
    def counts(level):
        return dsl.sum((src[h, w].astype(dsl.s32) == level).astype(dsl.s32), (h, w))

    @dsl.stage(shape=256)
    def below(level):
        return dsl.cumsum(counts(level), level)

    dst[h, w] = below(src[h, w])


ranked.reference(lambda src: np.bincount(src.ravel(), minlength=256).cumsum().astype(np.int32)[src])
