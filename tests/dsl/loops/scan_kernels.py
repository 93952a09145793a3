"""Kernels with scans, and with sums that become scans."""

import numpy as np

from acl_gen import dsl

SIGNAL = {"src": dsl.Input("t c"), "dst": dsl.Output("t c")}
IMAGE = {"src": dsl.Input("h w"), "dst": dsl.Output("h w")}


@dsl.kernel(operands=SIGNAL)
def envelope(src, dst):
    t, c = dst.axes

    def step(state):
        level = 0.9 * state[0] + 0.1 * src[t, c]
        return level, dsl.maximum(state[1], level)

    dst[t, c] = dsl.scan(step, (0.0, 0.0), t)[1]


@envelope.reference
def _(src):
    level, peak, result = np.zeros(src.shape[1]), np.zeros(src.shape[1]), np.empty(src.shape)
    for t, sample in enumerate(src):
        level = 0.9 * level + 0.1 * sample
        result[t] = peak = np.maximum(peak, level)
    return result


@dsl.kernel(operands={"src": dsl.Input("... t"), "dst": dsl.Output("... t")})
def biquad(src, dst):
    """States that swap places, along the last axis, with a border."""
    (t,) = dst.axes
    fed = src[..., t] + 0.5 * src.border("constant")[..., t - 1]
    dst[..., t] = dsl.scan(lambda last: (fed + 1.2 * last[0] - 0.6 * last[1], last[0]), (0.0, 0.0), t)[0]


@biquad.reference
def _(src):
    result = np.zeros((*src.shape[:-1], src.shape[-1] + 2))
    for t in range(src.shape[-1]):
        fed = src[..., t] + (0.5 * src[..., t - 1] if t else 0)
        result[..., t + 2] = fed + 1.2 * result[..., t + 1] - 0.6 * result[..., t]
    return result[..., 2:]


@dsl.kernel(operands=IMAGE, dtypes=[dsl.s32, dsl.u8, dsl.f32])
def along_rows(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.cumsum(src[h, w], w)


along_rows.reference(lambda src: np.cumsum(src, 1, dtype=src.dtype))


@dsl.kernel(operands=IMAGE, dtypes=[dsl.s16, dsl.f32])
def lowest_to_come(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.scan(lambda low: dsl.minimum(low, src[h, w]), 100, w, reverse=True)


lowest_to_come.reference(lambda src: np.minimum.accumulate(np.minimum(src, 100)[:, ::-1], 1)[:, ::-1])


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w", dsl.s32)}, dtypes=[dsl.u8])
def summed_area(src, dst):
    h, w = dst.axes
    dst[h, w] = dsl.cumsum(dsl.cumsum(src[h, w].astype(dsl.s32), h), w)


summed_area.reference(lambda src: src.cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32))


@dsl.kernel(operands=SIGNAL, dtypes=[dsl.s32])
def there_and_back(src, dst):
    """The inner scan runs the other way, so it is computed ahead."""
    t, c = dst.axes
    there = dsl.scan(lambda last: (last >> 1) + src[t, c], 3, t)
    dst[t, c] = dsl.scan(lambda last: last * 3 ^ there, 0, t, reverse=True)


@there_and_back.reference
def _(src):
    there, back = (
        np.full((len(src) + 1, src.shape[1]), 3, np.int32),
        np.zeros((len(src) + 1, src.shape[1]), np.int32),
    )
    for t in range(len(src)):
        there[t + 1] = (there[t] >> 1) + src[t]
    for t in reversed(range(len(src))):
        back[t] = back[t + 1] * 3 ^ there[t + 1]
    return back[:-1]


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h")}, dtypes=[dsl.s32])
def highest_balance(src, dst):
    h, w = src.axes
    dst[h] = dsl.max(dsl.cumsum(src[h, w], w), w)


highest_balance.reference(lambda src: src.cumsum(1, dtype=np.int32).max(1))


@dsl.kernel(operands={"src": dsl.Input("t 2"), "dst": dsl.Output("t 2")}, dtypes=[dsl.s16])
def gate(src, dst):
    """A condition as a state, two scans in a row, fields, and a first state that is read."""
    t, c = dst.axes
    is_open = dsl.scan(lambda was: dsl.where(was, src[t, c] > -100, src[t, c] > 100), False, t)
    held = dsl.scan(lambda last: dsl.where(is_open, src[t, c], last), src.border("constant")[0, c], t)
    dst[t, c] = dsl.where(t >= 2, held, 0)


@gate.reference
def _(src):
    is_open, held, result = np.zeros(2, bool), src[0], np.zeros_like(src)
    for t, sample in enumerate(src):
        is_open = np.where(is_open, sample > -100, sample > 100)
        held = np.where(is_open, sample, held)
        result[t] = held * (t >= 2)
    return result


@dsl.kernel(operands={"src": dsl.Input("t c k"), "dst": dsl.Output("t c")}, dtypes=[dsl.s32])
def reducing_step(src, dst):
    t, c, k = src.axes
    dst[t, c] = dsl.scan(
        lambda last: dsl.max(src[t, c, k] - last, k), dsl.sum(src.border("constant")[0, c, k], k), t
    )


@reducing_step.reference
def _(src):
    last, result = src[0].sum(1, dtype=np.int32), np.empty(src.shape[:2], np.int32)
    for t, values in enumerate(src):
        result[t] = last = (values - last[:, None]).max(1)
    return result


@dsl.kernel(operands=IMAGE, dtypes=[dsl.s32, dsl.f32])
def masked_prefix(src, dst):
    h, w = dst.axes
    k = dsl.axis(src.shape[1])
    dst[h, w] = dsl.sum(dsl.where(k <= w, src[h, k], 0), k)


masked_prefix.reference(lambda src: np.cumsum(src, 1, dtype=src.dtype))


@dsl.kernel(operands=IMAGE, dtypes=[dsl.s32, dsl.f32])
def masked_suffix(src, dst):
    h, w = dst.axes
    k = dsl.axis(src.shape[0])
    dst[h, w] = dsl.sum(dsl.where(k > h, src[k, w], 0), k)


masked_suffix.reference(lambda src: np.pad(np.cumsum(src[:0:-1], 0, dtype=src.dtype)[::-1], ((0, 1), (0, 0))))


@dsl.kernel(operands={"src": dsl.Input("t"), "dst": dsl.Output("t")})
def mean_so_far(src, dst):
    (t,) = dst.axes
    k = dsl.axis(t + 1)
    dst[t] = dsl.mean(src[k], k)


mean_so_far.reference(lambda src: np.cumsum(src) / np.arange(1, len(src) + 1))


@dsl.kernel(
    operands={"src": dsl.Input("t"), "taps": dsl.Input("t"), "dst": dsl.Output("t")}, dtypes=[dsl.s32]
)
def causal_convolution(src, taps, dst):
    (t,) = dst.axes
    k = dsl.axis(t + 1)
    dst[t] = dsl.sum(src[k] * taps[t - k], k)


causal_convolution.reference(lambda src, taps: np.convolve(src, taps)[: len(src)])


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w", dsl.s32)}, dtypes=[dsl.u8])
def sliding_in_a_row(src, dst, length: int = 40):
    h, w = dst.axes
    k = dsl.axis(length)
    dst[h, w] = dsl.sum(src.border("edge")[h, w + k - 3].astype(dsl.s32), k)


@sliding_in_a_row.reference
def _(src, length):
    columns = np.clip(np.arange(src.shape[1])[:, None] + np.arange(length) - 3, 0, src.shape[1] - 1)
    return src[:, columns].sum(2, dtype=np.int32)


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w", dsl.s32)}, dtypes=[dsl.s8])
def sliding_down(src, dst):
    h, w = dst.axes
    k = dsl.axis(11)
    dst[h, w] = dsl.sum(src.border("constant", 5)[h + k - 5, w].astype(dsl.s32), k)


@sliding_down.reference
def _(src):
    padded = np.pad(src, ((5, 5), (0, 0)), constant_values=5)
    return np.lib.stride_tricks.sliding_window_view(padded, 11, axis=0).sum(2, dtype=np.int32)
