"""Kernels with stages, one for each way in which a stage can be read and kept."""

import numpy as np

from acl_gen import dsl

IMAGE = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}


def windows(padded, height, width):
    return np.lib.stride_tricks.sliding_window_view(padded, (height, width))


def blur(place):
    @dsl.kernel(operands=IMAGE, name=f"blur_{place}")
    def kernel(src, dst):
        dst_h, dst_w = dst.axes
        padded = src.border("edge")

        @dsl.stage(place=place)
        def across(y, x):
            return padded[y, x - 1] + padded[y, x] + padded[y, x + 1]

        dst[dst_h, dst_w] = across(dst_h - 1, dst_w) + across(dst_h, dst_w) + across(dst_h + 1, dst_w)

    kernel.reference(lambda src: windows(np.pad(src, 1, "edge"), 3, 3).sum((2, 3)))
    return kernel


blur_inline, blur_rows, blur_tile, blur_whole = map(blur, ("inline", "rows", "tile", "whole"))


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("y x", dsl.s32)}, dtypes=[dsl.u8])
def box_of_sums(src, dst):
    """Reductions in the stage and in its reader, and no border."""
    dst.resize(y=src.shape[0] - 8, x=src.shape[1] - 6)
    y, x = dst.axes

    @dsl.stage
    def across(row, column):
        j = dsl.axis(7)
        return dsl.sum(src[row, column + j].astype(dsl.s32), j)

    i = dsl.axis(9)
    dst[y, x] = dsl.sum(across(y + i, x), i)


box_of_sums.reference(lambda src: windows(src.astype(np.int32), 9, 7).sum((2, 3), dtype=np.int32))


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w", dsl.s32)}, dtypes=[dsl.u8])
def box_with_no_stage(src, dst):
    h, w = dst.axes
    i, j = dsl.axis(9), dsl.axis(9)
    dst[h, w] = dsl.sum(src.border("reflect")[h + i - 4, w + j - 4].astype(dsl.s32), (i, j))


box_with_no_stage.reference(lambda src: windows(np.pad(src, 4, "reflect"), 9, 9).sum((2, 3), dtype=np.int32))


@dsl.kernel(operands=IMAGE, dtypes=[dsl.s16])
def chain_with_borders(src, dst):
    """A stage of a stage, with a tuple, and a border around each."""
    h, w = dst.axes

    @dsl.stage(shape=src.shape, place="rows")
    def slopes(y, x):
        padded = src.border("constant", 1)
        return padded[y, x + 1] - padded[y, x - 1], padded[y + 1, x] - padded[y - 1, x]

    padded_slopes = slopes.border("edge")

    @dsl.stage(shape=src.shape, place="rows")
    def curl(y, x):
        return padded_slopes(y + 1, x)[0] - padded_slopes(y, x - 2)[1]

    padded_curl = curl.border("constant", 7)
    dst[h, w] = padded_curl(h - 1, w + 1) ^ padded_curl(h + 1, w)


@chain_with_borders.reference
def _(src):
    padded = np.pad(src, 1, constant_values=1)
    across = np.pad(padded[1:-1, 2:] - padded[1:-1, :-2], ((0, 1), (0, 0)), "edge")
    down = np.pad(padded[2:, 1:-1] - padded[:-2, 1:-1], ((0, 0), (2, 0)), "edge")
    curl = np.pad(across[1:] - down[:, :-2], 1, constant_values=7)
    return curl[:-2, 2:] ^ curl[2:, 1:-1]


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.s32])
def corners_outside(src, dst):
    """The box around the two reads holds positions whose own reads would leave the tensor."""
    h, w = dst.axes

    @dsl.stage(place="tile")
    def sheared(y, x):
        return src[h, x - y] * 3

    dst[h, w] = sheared(0, w) + sheared(2, w + 2)


corners_outside.reference(lambda src: src * 6)


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("y x")})
def halved_and_doubled(src, dst):
    dst.resize(y=src.shape[0] // 2, x=src.shape[1] * 2)
    y, x = dst.axes

    @dsl.stage(place="rows")
    def squared(row, column):
        return src.border("edge")[row, column] ** 2

    dst[y, x] = squared(2 * y, x // 2) + squared(2 * y + 2, x // 2)


@halved_and_doubled.reference
def _(src):
    squared = np.pad(src, ((0, 1), (0, 0)), "edge") ** 2
    rows = 2 * np.arange(len(src) // 2)
    return np.repeat(squared[rows] + squared[rows + 2], 2, axis=1)


@dsl.kernel(operands={"src": dsl.Input("n h w 3"), "dst": dsl.Output("n h w 3")}, dtypes=[dsl.u8])
def pixels(src, dst):
    n, h, w, c = dst.axes

    @dsl.stage(place="rows")
    def highest(y, x):
        j = dsl.axis(5)
        return dsl.max(src.border("constant", 0)[n, y, x + j - 2, c], j)

    dst[n, h, w, c] = dsl.maximum(highest(h - 1, w), highest(h + 1, w))


@pixels.reference
def _(src):
    padded = np.pad(src, ((0, 0), (1, 1), (2, 2), (0, 0)))
    highest = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=2).max(-1)
    return np.maximum(highest[:, :-2], highest[:, 2:])


@dsl.kernel(
    operands={"src": dsl.Input("h w", dsl.u8), "gains": dsl.Input("256"), "dst": dsl.Output("h w")},
    dtypes=[dsl.s32],
)
def looked_up(src, gains, dst):
    h, w = dst.axes

    @dsl.stage(shape=256)
    def curve(level):
        return gains[level] * gains[255 - level]

    dst[h, w] = curve(src[h, w])


looked_up.reference(lambda src, gains: (gains * gains[::-1])[src])


@dsl.kernel(
    operands={"a": dsl.Input("m k"), "b": dsl.Input("k p"), "c": dsl.Input("p n"), "dst": dsl.Output("m n")},
    dtypes=[dsl.s32],
)
def two_products(a, b, c, dst):
    """The region of the stage has no fixed size, so it takes the workspace."""
    (m, k), (p, n) = a.axes, c.axes

    @dsl.stage
    def first(row, column):
        return dsl.sum(a[row, k] * b[k, column], k)

    dst[m, n] = dsl.sum(first(m, p) * c[p, n], p)


two_products.reference(lambda a, b, c: a @ b @ c)


@dsl.kernel(
    operands={"src": dsl.Input("... w"), "taps": dsl.Input("9", constant=True), "dst": dsl.Output("... w")}
)
def filtered_twice(src, taps, dst):
    """One axis, a constant, and a stage of conditions."""
    (w,), (k,) = dst.axes, taps.axes

    @dsl.stage
    def once(x):
        return dsl.sum(src.border("constant")[..., x + k] * taps[k], k)

    @dsl.stage(place="tile")
    def is_positive(x):
        return src.border("wrap")[..., x] > 0

    dst[..., w] = dsl.where(is_positive(w + 1), dsl.sum(once(w + k) * taps[k], k), 0.0)


@filtered_twice.reference
def _(src, taps):
    def once(values):
        padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, 8)])
        return np.lib.stride_tricks.sliding_window_view(padded, 9, axis=-1) @ taps

    return np.where(np.roll(src, -1, -1) > 0, once(once(src)), 0)
