"""Everyday kernels on sound and other signals."""

from acl_gen import dsl

from .cases import Access, Within, Work, everyday

SAMPLES = 22_050
FRAMES = (100, 320)
PCM = Within((SAMPLES,), -32768, 32768)


@everyday(
    Access.CONTIGUOUS,
    {"src": PCM},
    """
    for (int i = 0; i < n; i++) dst[i] = clamp((src[i] * gain) >> 8, -32768, 32767);
    """,
    gain=300,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("n", dsl.s16)})
def volume(src: dsl.Tensor, dst: dsl.Tensor, gain: int) -> None:
    (n,) = dst.axes
    dst[n] = dsl.clip((src[n].astype(dsl.s32) * gain) >> 8, -32768, 32767).astype(dsl.s16)


@everyday(
    Access.CONTIGUOUS,
    {"a": PCM, "b": PCM},
    """
    for (int i = 0; i < n; i++) dst[i] = clamp(a[i] + b[i], -32768, 32767);
    """,
)
@dsl.kernel(
    operands={"a": dsl.Input("n", dsl.s16), "b": dsl.Input("n", dsl.s16), "dst": dsl.Output("n", dsl.s16)}
)
def mix(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = dsl.clip(a[n].astype(dsl.s32) + b[n].astype(dsl.s32), -32768, 32767).astype(dsl.s16)


@everyday(
    Access.CONTIGUOUS,
    {"src": Within((SAMPLES,), -1.1, 1.1)},
    """
    for (int i = 0; i < n; i++) dst[i] = (int16_t)rintf(fminf(fmaxf(src[i], -1), 1) * 32767);
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.f32), "dst": dsl.Output("n", dsl.s16)})
def to_pcm(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = dsl.rint(dsl.clip(src[n], -1, 1) * 32767).astype(dsl.s16)


@everyday(
    Access.CONTIGUOUS,
    {"a": (SAMPLES,), "b": (SAMPLES,)},
    """
    for (int i = 0; i < n; i++) {
      float share = i * rate;
      dst[i] = a[i] * (1 - share) + b[i] * share;
    }
    """,
    rate=1 / SAMPLES,
)
@dsl.kernel(
    operands={"a": dsl.Input("n", dsl.f32), "b": dsl.Input("n", dsl.f32), "dst": dsl.Output("n", dsl.f32)}
)
def crossfade(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor, rate: float) -> None:
    (n,) = dst.axes
    share = dsl.constant(n, dsl.f32) * rate
    dst[n] = a[n] * (1 - share) + b[n] * share


@everyday(
    Access.REVERSED,
    {"src": PCM},
    """
    for (int i = 0; i < n; i++) dst[i] = src[n - 1 - i];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("n", dsl.s16)})
def play_backwards(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = src[src.shape[0] - 1 - n]


@everyday(
    Access.REVERSED,
    {"src": FRAMES, "window": FRAMES[1:]},
    """
    for (int f = 0; f < t; f++)
      for (int i = 0; i < n; i++)
        dst[f * n + i] = src[f * n + i] * window[i] - src[f * n + n - 1 - i] * window[n - 1 - i];
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("t n", dsl.f32),
        "window": dsl.Input("n", dsl.f32),
        "dst": dsl.Output("t n", dsl.f32),
    }
)
def fold_frames(src: dsl.Tensor, window: dsl.Tensor, dst: dsl.Tensor) -> None:
    t, n = dst.axes
    opposite = src.shape[1] - 1 - n
    dst[t, n] = src[t, n] * window[n] - src[t, opposite] * window[opposite]


@everyday(
    Access.NEIGHBOURS,
    {"src": (SAMPLES,)},
    """
    dst[0] = src[0];
    for (int i = 1; i < n; i++) dst[i] = src[i] - 0.97f * src[i - 1];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.f32), "dst": dsl.Output("n", dsl.f32)})
def pre_emphasis(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = src[n] - 0.97 * src.border("constant")[n - 1]


@everyday(
    Access.NEIGHBOURS,
    {"src": (SAMPLES,), "taps": (8,)},
    """
    for (int i = 0; i < m; i++) {
      float total = 0;
      for (int j = 0; j < 8; j++) total += src[i + j] * taps[j];
      dst[i] = total;
    }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("n", dsl.f32),
        "taps": dsl.Input("8", dsl.f32),
        "dst": dsl.Output("m", dsl.f32),
    }
)
def fir_8(src: dsl.Tensor, taps: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(m=src.shape[0] - 7)
    (m,) = dst.axes
    dst[m] = sum(src[m + k] * taps[k] for k in range(8))


@everyday(
    Access.NEIGHBOURS,
    {"src": PCM, "taps": Within((31,), -2000, 2000)},
    """
    for (int i = 0; i < m; i++) {
      int total = 0;
      for (int j = 0; j < k; j++) total += src[i + j] * taps[j];
      dst[i] = clamp(total >> 15, -32768, 32767);
    }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("n", dsl.s16),
        "taps": dsl.Input("k", dsl.s16),
        "dst": dsl.Output("m", dsl.s16),
    }
)
def fir_q15(src: dsl.Tensor, taps: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(m=src.shape[0] - taps.shape[0] + 1)
    (m,), (k,) = dst.axes, taps.axes
    total = dsl.sum(src[m + k].astype(dsl.s32) * taps[k].astype(dsl.s32), k)
    dst[m] = dsl.clip(total >> 15, -32768, 32767).astype(dsl.s16)


@everyday(
    Access.INTERLEAVED,
    {"src": (SAMPLES, 2)},
    """
    for (int i = 0; i < n; i++) dst[i] = (src[2 * i] + src[2 * i + 1]) >> 1;
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n 2", dsl.s16), "dst": dsl.Output("n", dsl.s16)})
def to_mono(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = ((src[n, 0].astype(dsl.s32) + src[n, 1].astype(dsl.s32)) >> 1).astype(dsl.s16)


@everyday(
    Access.INTERLEAVED,
    {"a": (SAMPLES, 2), "b": (SAMPLES, 2)},
    """
    for (int i = 0; i < n; i++) {
      dst[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
      dst[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
    }
    """,
)
@dsl.kernel(
    operands={
        "a": dsl.Input("n 2", dsl.f32),
        "b": dsl.Input("n 2", dsl.f32),
        "dst": dsl.Output("n 2", dsl.f32),
    }
)
def complex_product(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, _ = dst.axes
    dst[n, 0] = a[n, 0] * b[n, 0] - a[n, 1] * b[n, 1]
    dst[n, 1] = a[n, 0] * b[n, 1] + a[n, 1] * b[n, 0]


@everyday(
    Access.REPEATED,
    {"src": (16_000,)},
    """
    for (int i = 0; i < m; i++) dst[i] = src[i / 3];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("m", dsl.s16)})
def hold_3(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(m=3 * src.shape[0])
    (m,) = dst.axes
    dst[m] = src[m // 3]


@everyday(
    Access.REPEATED,
    {"src": (24_000,), "gains": (6_000,)},
    """
    for (int i = 0; i < n; i++) dst[i] = src[i] * gains[i / 4];
    """,
    about="gains",
)
@dsl.kernel(
    operands={
        "src": dsl.Input("n", dsl.f32),
        "gains": dsl.Input("k", dsl.f32),
        "dst": dsl.Output("n", dsl.f32),
    }
)
def envelope(src: dsl.Tensor, gains: dsl.Tensor, dst: dsl.Tensor) -> None:
    dsl.require(src.shape[0] <= 4 * gains.shape[0], "each 4 samples need a gain")
    (n,) = dst.axes
    dst[n] = src[n] * gains[n // 4]


@everyday(
    Access.PERIODIC,
    {"src": (2 * SAMPLES,), "gains": (2,)},
    """
    for (int i = 0; i < n; i++) dst[i] = src[i] * gains[i % 2];
    """,
    about="gains",
)
@dsl.kernel(
    operands={
        "src": dsl.Input("n", dsl.f32),
        "gains": dsl.Input("2", dsl.f32),
        "dst": dsl.Output("n", dsl.f32),
    }
)
def balance(src: dsl.Tensor, gains: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = src[n] * gains[n % 2]


@everyday(
    Access.SMALL_TABLE,
    {"codes": (SAMPLES,), "steps": (16,)},
    """
    for (int i = 0; i < n; i++) dst[i] = steps[codes[i] & 15];
    """,
    about="steps",
)
@dsl.kernel(
    operands={
        "codes": dsl.Input("n", dsl.u8),
        "steps": dsl.Input("16", dsl.s16),
        "dst": dsl.Output("n", dsl.s16),
    }
)
def decode_steps(codes: dsl.Tensor, steps: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = steps.border("edge")[codes[n] & 15]


@everyday(
    Work.GATHER,
    {"codes": (SAMPLES,), "table": (256,)},
    """
    for (int i = 0; i < n; i++) dst[i] = table[codes[i]];
    """,
    about="table",
)
@dsl.kernel(
    operands={
        "codes": dsl.Input("n", dsl.u8),
        "table": dsl.Input("256", dsl.s16),
        "dst": dsl.Output("n", dsl.s16),
    }
)
def decode_mu_law(codes: dsl.Tensor, table: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = table[codes[n]]


@everyday(
    Access.DOT_FORM,
    {"frames": Within(FRAMES, -2000, 2000), "templates": Within((6, FRAMES[1]), -2000, 2000)},
    """
    for (int f = 0; f < t; f++)
      for (int j = 0; j < k; j++) {
        int total = 0;
        for (int i = 0; i < n; i++) total += frames[f * n + i] * templates[j * n + i];
        dst[f * k + j] = total;
      }
    """,
)
@dsl.kernel(
    operands={
        "frames": dsl.Input("t n", dsl.s16),
        "templates": dsl.Input("k n", dsl.s16),
        "dst": dsl.Output("t k", dsl.s32),
    }
)
def match_templates(frames: dsl.Tensor, templates: dsl.Tensor, dst: dsl.Tensor) -> None:
    t, k = dst.axes
    _, n = frames.axes
    dst[t, k] = dsl.sum(frames[t, n].astype(dsl.s32) * templates[k, n].astype(dsl.s32), n)


@everyday(
    Work.ROW_REDUCTION,
    {"src": FRAMES},
    """
    for (int f = 0; f < t; f++) {
      float total = 0;
      for (int i = 0; i < n; i++) total += src[f * n + i] * src[f * n + i];
      dst[f] = sqrtf(total / n);
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("t n", dsl.f32), "dst": dsl.Output("t", dsl.f32)})
def loudness(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    t, n = src.axes
    dst[t] = dsl.sqrt(dsl.mean(src[t, n] * src[t, n], n))


@everyday(
    Work.WHOLE_REDUCTION,
    {"src": PCM},
    """
    int most = 0;
    for (int i = 0; i < n; i++) most = max(most, abs(src[i]));
    *dst = most;
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("", dsl.s32)})
def peak(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = src.axes
    dst[()] = dsl.max(abs(src[n].astype(dsl.s32)), n)


@everyday(
    Work.DIFFERENCES,
    {"src": (480,)},
    """
    for (int lag = 0; lag < m; lag++) {
      int total = 0;
      for (int i = 0; i < length; i++) total += abs(src[i] - src[i + lag]);
      dst[lag] = total;
    }
    """,
    length=320,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("m", dsl.s32)})
def pitch_differences(src: dsl.Tensor, dst: dsl.Tensor, length: int) -> None:
    dst.resize(m=src.shape[0] - length)
    dsl.require(length >= 0, "length cannot be negative")
    (lag,), i = dst.axes, dsl.axis(length)
    dst[lag] = dsl.sum(abs(src[i].astype(dsl.s32) - src[i + lag].astype(dsl.s32)), i)


@everyday(
    Access.CONTIGUOUS,
    {"power": Within(FRAMES, 0, 100)},
    """
    for (int i = 0; i < t * n; i++) dst[i] = 4.3429448f * logf(power[i] + 1e-10f);
    """,
)
@dsl.kernel(operands={"power": dsl.Input("t n", dsl.f32), "dst": dsl.Output("t n", dsl.f32)})
def decibels(power: dsl.Tensor, dst: dsl.Tensor) -> None:
    t, n = dst.axes
    dst[t, n] = 4.3429448 * dsl.log(power[t, n] + 1e-10)
