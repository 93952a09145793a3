"""Everyday kernels in which a point depends on others: scans, scatters and stencils in two stages."""

from acl_gen import dsl

from .cases import Within, Work, everyday

IMAGE = (120, 160)
SAMPLES = 22_050


@everyday(
    Work.SCAN,
    {"counts": Within((SAMPLES,), 0, 100)},
    """
    int total = 0;
    for (int i = 0; i < n; i++) dst[i] = total += counts[i];
    """,
)
@dsl.kernel(operands={"counts": dsl.Input("n", dsl.s32), "dst": dsl.Output("n", dsl.s32)})
def prefix_sum(counts: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = dsl.cumsum(counts[n], n)


@everyday(
    Work.SCAN,
    {"steps": IMAGE},
    """
    for (int y = 0; y < h; y++) {
      uint8_t pixel = 0;
      for (int x = 0; x < w; x++) dst[y * w + x] = pixel += steps[y * w + x];
    }
    """,
)
@dsl.kernel(operands={"steps": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def undo_differences(steps: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    k = dsl.axis(steps.shape[1])
    dst[h, w] = dsl.sum(dsl.where(k <= w, steps[h, k], 0), k)


@everyday(
    Work.SCAN,
    {"src": Within((SAMPLES,), -32768, 32768)},
    """
    int peak = 0;
    for (int i = 0; i < n; i++) dst[i] = peak = max(peak, src[i]);
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("n", dsl.s16)})
def peak_so_far(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    dst[n] = dsl.scan(lambda peak: dsl.maximum(peak, src[n]), 0, n)


@everyday(
    Work.SCAN,
    {"src": (2000, 16)},
    """
    for (int j = 0; j < c; j++) {
      float first = 0, second = 0;
      for (int i = 0; i < t; i++) {
        float x = src[i * c + j], y = 0.2f * x + first;
        first = 0.4f * x + 0.37f * y + second;
        second = 0.2f * x - 0.2f * y;
        dst[i * c + j] = y;
      }
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("t c", dsl.f32), "dst": dsl.Output("t c", dsl.f32)})
def biquad(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    t, c = dst.axes
    x = src[t, c]

    def step(state: tuple[dsl.Value, ...]) -> tuple[dsl.Value, ...]:
        _, first, second = state
        y = 0.2 * x + first
        return y, 0.4 * x + 0.37 * y + second, 0.2 * x - 0.2 * y

    dst[t, c] = dsl.scan(step, (0.0, 0.0, 0.0), t)[0]


@everyday(
    Work.SCAN,
    {"rewards": (200, 64)},
    """
    for (int i = t - 1; i >= 0; i--)
      for (int j = 0; j < c; j++)
        dst[i * c + j] = rewards[i * c + j] + (i == t - 1 ? 0 : discount * dst[(i + 1) * c + j]);
    """,
    discount=0.9,
)
@dsl.kernel(operands={"rewards": dsl.Input("t c", dsl.f32), "dst": dsl.Output("t c", dsl.f32)})
def discounted_returns(rewards: dsl.Tensor, dst: dsl.Tensor, discount: float) -> None:
    t, c = dst.axes
    dst[t, c] = dsl.scan(lambda later: rewards[t, c] + discount * later, 0.0, t, reverse=True)


@everyday(
    Work.SCATTER,
    {"src": IMAGE},
    """
    for (int i = 0; i < 64; i++) counts[i] = 0;
    for (int i = 0; i < h * w; i++) counts[src[i] >> 2]++;
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "counts": dsl.Output("64", dsl.s32)})
def coarse_histogram(src: dsl.Tensor, counts: dsl.Tensor) -> None:
    h, w = src.axes
    counts[src[h, w] >> 2] += 1


@everyday(
    Work.SCATTER,
    {"points": (500, 32), "labels": Within((500,), 0, 10)},
    """
    for (int i = 0; i < 10 * c; i++) sums[i] = 0;
    for (int i = 0; i < n; i++)
      if (labels[i] >= 0 && labels[i] < 10)
        for (int j = 0; j < c; j++) sums[labels[i] * c + j] += points[i * c + j];
    """,
)
@dsl.kernel(
    operands={
        "points": dsl.Input("n c", dsl.f32),
        "labels": dsl.Input("n", dsl.s32),
        "sums": dsl.Output("10 c", dsl.f32),
    }
)
def cluster_sums(points: dsl.Tensor, labels: dsl.Tensor, sums: dsl.Tensor) -> None:
    n, c = points.axes
    sums[labels[n], c] += points[n, c]


@everyday(
    Work.SCATTER,
    {"src": (SAMPLES,)},
    """
    for (int i = 0; i < 256; i++) counts[i] = 0;
    for (int i = 0; i < n; i++) counts[src[i]]++;
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.u8), "counts": dsl.Output("256", dsl.s32)})
def byte_counts(src: dsl.Tensor, counts: dsl.Tensor) -> None:
    (n,), (byte,) = src.axes, counts.axes
    counts[byte] = dsl.sum((src[n] == byte).astype(dsl.s32), n)


@everyday(
    Work.TWO_STAGES,
    {"src": IMAGE},
    """
    float down[w + 4];
    for (int y = 0; y < h; y++) {
      const float *r[5];
      for (int i = 0; i < 5; i++) r[i] = src + clamp(y + i - 2, 0, h - 1) * w;
      for (int x = 0; x < w; x++)
        down[x + 2] = 0.1f * r[0][x] + 0.25f * r[1][x] + 0.3f * r[2][x] + 0.25f * r[3][x] + 0.1f * r[4][x];
      down[0] = down[1] = down[2];
      down[w + 3] = down[w + 2] = down[w + 1];
      for (int x = 0; x < w; x++)
        dst[y * w + x] = 0.1f * down[x] + 0.25f * down[x + 1] + 0.3f * down[x + 2] + 0.25f * down[x + 3]
                         + 0.1f * down[x + 4];
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.f32), "dst": dsl.Output("h w", dsl.f32)})
def separable_blur(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    weights = [0.1, 0.25, 0.3, 0.25, 0.1]

    @dsl.stage
    def down(y: dsl.Value, x: dsl.Value) -> dsl.Value:
        return sum(weight * src.border("edge")[y + i - 2, x] for i, weight in enumerate(weights))

    dst[h, w] = sum(weight * down(h, w + j - 2) for j, weight in enumerate(weights))


@everyday(
    Work.TWO_STAGES,
    {"src": IMAGE},
    """
    uint8_t across[h][w];
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int least = 255;
        for (int j = -2; j <= 2; j++) least = min(least, src[y * w + clamp(x + j, 0, w - 1)]);
        across[y][x] = least;
      }
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int least = 255;
        for (int i = -2; i <= 2; i++) least = min(least, across[clamp(y + i, 0, h - 1)][x]);
        dst[y * w + x] = least;
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def erode(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    i, j = dsl.axis(5), dsl.axis(5)

    @dsl.stage
    def across(y: dsl.Value, x: dsl.Value) -> dsl.Value:
        return dsl.min(src.border("edge")[y, x + j - 2], j)

    dst[h, w] = dsl.min(across(h + i - 2, w), i)


@everyday(
    Work.TWO_STAGES,
    {"src": Within((SAMPLES,), -2000, 2000)},
    """
    int energy = 0;
    for (int i = 0; i < n; i++) {
      energy += src[i] * src[i] - (i < 64 ? 0 : src[i - 64] * src[i - 64]);
      dst[i] = energy;
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n", dsl.s16), "dst": dsl.Output("n", dsl.s32)})
def moving_energy(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,) = dst.axes
    k = dsl.axis(64)
    dst[n] = dsl.sum(src.border("constant")[n - k].astype(dsl.s32) ** 2, k)
