"""Everyday kernels of machine learning."""

from acl_gen import dsl

from .cases import Access, Within, Work, everyday

ROWS = (100, 320)
LOGITS = (50, 637)


@everyday(
    Access.CONTIGUOUS,
    {"src": ROWS, "bias": ROWS[1:]},
    """
    for (int i = 0; i < r; i++)
      for (int j = 0; j < c; j++) {
        float x = src[i * c + j] + bias[j];
        dst[i * c + j] = x > 0 ? x : slope * x;
      }
    """,
    slope=0.1,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("r c", dsl.f32),
        "bias": dsl.Input("c", dsl.f32),
        "dst": dsl.Output("r c", dsl.f32),
    }
)
def leaky_bias(src: dsl.Tensor, bias: dsl.Tensor, dst: dsl.Tensor, slope: float) -> None:
    r, c = dst.axes
    x = src[r, c] + bias[c]
    dst[r, c] = dsl.where(x > 0, x, slope * x)


@everyday(
    Access.CONTIGUOUS,
    {"src": ROWS},
    """
    for (int i = 0; i < r * c; i++) dst[i] = clamp((int)rintf(src[i] / scale) + zero, -128, 127);
    """,
    steps_off=1,
    scale=0.03,
    zero=-5,
)
@dsl.kernel(operands={"src": dsl.Input("r c", dsl.f32), "dst": dsl.Output("r c", dsl.s8)})
def to_int8(src: dsl.Tensor, dst: dsl.Tensor, scale: float, zero: int) -> None:
    r, c = dst.axes
    dst[r, c] = dsl.clip(dsl.rint(src[r, c] / scale) + zero, -128, 127).astype(dsl.s8)


@everyday(
    Work.ROW_REDUCTION,
    {"src": LOGITS},
    """
    for (int i = 0; i < r; i++) {
      float most = src[i * c], total = 0;
      for (int j = 0; j < c; j++) most = fmaxf(most, src[i * c + j]);
      for (int j = 0; j < c; j++) total += dst[i * c + j] = expf(src[i * c + j] - most);
      for (int j = 0; j < c; j++) dst[i * c + j] /= total;
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("r c", dsl.f32), "dst": dsl.Output("r c", dsl.f32)})
def softmax_rows(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = dst.axes
    e = dsl.exp(src[r, c] - dsl.max(src[r, c], c))
    dst[r, c] = e / dsl.sum(e, c)


@everyday(
    Work.ROW_REDUCTION,
    {"src": ROWS, "gain": ROWS[1:], "bias": ROWS[1:]},
    """
    for (int i = 0; i < r; i++) {
      const float *row = src + i * c;
      float mean = 0, variance = 0;
      for (int j = 0; j < c; j++) mean += row[j];
      mean /= c;
      for (int j = 0; j < c; j++) variance += (row[j] - mean) * (row[j] - mean);
      variance /= c;
      for (int j = 0; j < c; j++)
        dst[i * c + j] = (row[j] - mean) / sqrtf(variance + 1e-5f) * gain[j] + bias[j];
    }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("r c", dsl.f32),
        "gain": dsl.Input("c", dsl.f32),
        "bias": dsl.Input("c", dsl.f32),
        "dst": dsl.Output("r c", dsl.f32),
    }
)
def layer_norm(src: dsl.Tensor, gain: dsl.Tensor, bias: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = dst.axes
    centred = src[r, c] - dsl.mean(src[r, c], c)
    variance = dsl.mean(centred * centred, c)
    dst[r, c] = centred / dsl.sqrt(variance + 1e-5) * gain[c] + bias[c]


@everyday(
    Work.COLUMN_REDUCTION,
    {"src": ROWS},
    """
    for (int j = 0; j < c; j++) dst[j] = 0;
    for (int i = 0; i < r; i++)
      for (int j = 0; j < c; j++) dst[j] += src[i * c + j];
    for (int j = 0; j < c; j++) dst[j] /= r;
    """,
)
@dsl.kernel(operands={"src": dsl.Input("r c", dsl.f32), "dst": dsl.Output("c", dsl.f32)})
def feature_means(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = src.axes
    dst[c] = dsl.mean(src[r, c], r)


@everyday(
    Work.WHOLE_REDUCTION,
    {"a": ROWS, "b": ROWS},
    """
    float total = 0;
    for (int i = 0; i < r * c; i++) total += (a[i] - b[i]) * (a[i] - b[i]);
    *dst = total / (r * c);
    """,
)
@dsl.kernel(
    operands={"a": dsl.Input("r c", dsl.f32), "b": dsl.Input("r c", dsl.f32), "dst": dsl.Output("", dsl.f32)}
)
def squared_error(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = a.axes
    dst[()] = dsl.mean((a[r, c] - b[r, c]) ** 2, (r, c))


@everyday(
    Work.ARGMAX,
    {"src": LOGITS},
    """
    for (int i = 0; i < r; i++) {
      float most = src[i * c];
      int best = 0;
      for (int j = 1; j < c; j++)
        if (src[i * c + j] > most) most = src[i * c + j], best = j;
      dst[i] = best;
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("r c", dsl.f32), "dst": dsl.Output("r", dsl.s32)})
def best_class(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = src.axes
    dst[r] = dsl.argmax(src[r, c], c)


@everyday(
    Work.ARGMAX,
    {"src": LOGITS},
    """
    for (int i = 0; i < r; i++) {
      int most = src[i * c];
      int best = 0;
      for (int j = 1; j < c; j++)
        if (src[i * c + j] > most) most = src[i * c + j], best = j;
      dst[i] = best;
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("r c", dsl.s8), "dst": dsl.Output("r", dsl.s32)})
def best_class_int8(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = src.axes
    dst[r] = dsl.argmax(src[r, c], c)


@everyday(
    Access.DOT_FORM,
    {"matrix": ROWS, "vector": ROWS[1:]},
    """
    for (int i = 0; i < r; i++) {
      float total = 0;
      for (int j = 0; j < c; j++) total += matrix[i * c + j] * vector[j];
      dst[i] = total;
    }
    """,
)
@dsl.kernel(
    operands={
        "matrix": dsl.Input("r c", dsl.f32),
        "vector": dsl.Input("c", dsl.f32),
        "dst": dsl.Output("r", dsl.f32),
    }
)
def matrix_vector(matrix: dsl.Tensor, vector: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = matrix.axes
    dst[r] = dsl.sum(matrix[r, c] * vector[c], c)


@everyday(
    Access.DOT_FORM,
    {"matrix": (150, 637), "vector": (637,)},
    """
    for (int i = 0; i < r; i++) {
      int total = 0;
      for (int j = 0; j < c; j++) total += matrix[i * c + j] * vector[j];
      dst[i] = total;
    }
    """,
)
@dsl.kernel(
    operands={
        "matrix": dsl.Input("r c", dsl.s8),
        "vector": dsl.Input("c", dsl.s8),
        "dst": dsl.Output("r", dsl.s32),
    }
)
def matrix_vector_int8(matrix: dsl.Tensor, vector: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = matrix.axes
    dst[r] = dsl.sum(matrix[r, c].astype(dsl.s32) * vector[c].astype(dsl.s32), c)


@everyday(
    Access.DOT_FORM,
    {"queries": (30, 64), "keys": (77, 64)},
    """
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++) {
        float total = 0;
        for (int k = 0; k < d; k++) total += queries[i * d + k] * keys[j * d + k] * 0.125f;
        dst[i * n + j] = total;
      }
    """,
)
@dsl.kernel(
    operands={
        "queries": dsl.Input("m d", dsl.f32),
        "keys": dsl.Input("n d", dsl.f32),
        "dst": dsl.Output("m n", dsl.f32),
    }
)
def attention_scores(queries: dsl.Tensor, keys: dsl.Tensor, dst: dsl.Tensor) -> None:
    m, n = dst.axes
    _, d = keys.axes
    dst[m, n] = dsl.sum(queries[m, d] * keys[n, d] * 0.125, d)


@everyday(
    Work.PRODUCT,
    {"src": (20, 96), "weights": (50, 96)},
    """
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++) {
        int total = 0;
        for (int k = 0; k < d; k++) total += (src[i * d + k] + 3) * weights[j * d + k];
        dst[i * n + j] = total;
      }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("m d", dsl.s8),
        "weights": dsl.Input("n d", dsl.s8, constant=True),
        "dst": dsl.Output("m n", dsl.s32),
    }
)
def dense_int8(src: dsl.Tensor, weights: dsl.Tensor, dst: dsl.Tensor) -> None:
    m, n = dst.axes
    _, d = src.axes
    dst[m, n] = dsl.sum((src[m, d].astype(dsl.s32) + 3) * weights[n, d].astype(dsl.s32), d)


@everyday(
    Work.NESTED_SUM,
    {"nibbles": (100, 20, 16), "scales": (100, 20), "vector": (20, 32)},
    """
    for (int i = 0; i < r; i++) {
      float total = 0;
      for (int j = 0; j < b; j++) {
        int block = 0;
        for (int k = 0; k < 16; k++) {
          int byte = nibbles[(i * b + j) * 16 + k];
          block += ((byte & 15) - 8) * vector[j * 32 + k] + ((byte >> 4) - 8) * vector[j * 32 + k + 16];
        }
        total += block * scales[i * b + j];
      }
      dst[i] = total;
    }
    """,
)
@dsl.kernel(
    operands={
        "nibbles": dsl.Input("r b 16", dsl.u8),
        "scales": dsl.Input("r b", dsl.f32),
        "vector": dsl.Input("b 32", dsl.s8),
        "dst": dsl.Output("r", dsl.f32),
    }
)
def matrix_vector_4_bit(nibbles: dsl.Tensor, scales: dsl.Tensor, vector: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Blocks of 32 weights with a scale each. A byte holds weights k and k + 16, each 8 too high."""
    r, b, k = nibbles.axes
    low = (nibbles[r, b, k] & 15).astype(dsl.s32) - 8
    high = (nibbles[r, b, k] >> 4).astype(dsl.s32) - 8
    block = dsl.sum(low * vector[b, k].astype(dsl.s32) + high * vector[b, k + 16].astype(dsl.s32), k)
    dst[r] = dsl.sum(block.astype(dsl.f32) * scales[r, b], b)


@everyday(
    Access.SMALL_TABLE,
    {"codes": Within(ROWS, 0, 16), "values": (16,)},
    """
    for (int i = 0; i < r * c; i++) dst[i] = values[min(codes[i], 15)];
    """,
    about="values",
)
@dsl.kernel(
    operands={
        "codes": dsl.Input("r c", dsl.u8),
        "values": dsl.Input("16", dsl.f32),
        "dst": dsl.Output("r c", dsl.f32),
    }
)
def codebook(codes: dsl.Tensor, values: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = dst.axes
    dst[r, c] = values.border("edge")[codes[r, c]]


@everyday(
    Work.GATHER,
    {"table": (500, 96), "tokens": Within((300,), 0, 500), "positions": (300, 96)},
    """
    for (int i = 0; i < r; i++)
      for (int j = 0; j < c; j++)
        dst[i * c + j] = table[clamp(tokens[i], 0, v - 1) * c + j] + positions[i * c + j];
    """,
)
@dsl.kernel(
    operands={
        "table": dsl.Input("v c", dsl.f32),
        "tokens": dsl.Input("r", dsl.s32),
        "positions": dsl.Input("r c", dsl.f32),
        "dst": dsl.Output("r c", dsl.f32),
    }
)
def embed(table: dsl.Tensor, tokens: dsl.Tensor, positions: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = dst.axes
    dst[r, c] = table.border("edge")[tokens[r], c] + positions[r, c]


@everyday(
    Access.TRANSPOSED,
    {"src": LOGITS},
    """
    for (int i = 0; i < r; i++)
      for (int j = 0; j < c; j++) dst[j * r + i] = src[i * c + j];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("r c", dsl.f32), "dst": dsl.Output("c r", dsl.f32)})
def transpose_matrix(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    c, r = dst.axes
    dst[c, r] = src[r, c]


@everyday(
    Access.INTERLEAVED,
    {"src": (8, 56, 112)},
    """
    for (int k = 0; k < c; k++)
      for (int y = 0; y < oh; y++)
        for (int x = 0; x < ow; x++) {
          const float *p = src + (k * h + 2 * y) * w + 2 * x;
          dst[(k * oh + y) * ow + x] = fmaxf(fmaxf(p[0], p[1]), fmaxf(p[w], p[w + 1]));
        }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("c h w", dsl.f32), "dst": dsl.Output("c oh ow", dsl.f32)})
def max_pool(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=src.shape[1] // 2, ow=src.shape[2] // 2)
    c, y, x = dst.axes
    dy, dx = dsl.axis(2), dsl.axis(2)
    dst[c, y, x] = dsl.max(src[c, 2 * y + dy, 2 * x + dx], (dy, dx))


@everyday(
    Access.NEIGHBOURS,
    {"src": ROWS, "taps": (4, ROWS[1])},
    """
    for (int i = 0; i < t; i++)
      for (int j = 0; j < c; j++) {
        float total = 0;
        for (int k = 0; k < 4; k++)
          if (i >= k) total += src[(i - k) * c + j] * taps[k * c + j];
        dst[i * c + j] = total;
      }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("t c", dsl.f32),
        "taps": dsl.Input("4 c", dsl.f32),
        "dst": dsl.Output("t c", dsl.f32),
    }
)
def causal_conv(src: dsl.Tensor, taps: dsl.Tensor, dst: dsl.Tensor) -> None:
    t, c = dst.axes
    dst[t, c] = sum(src.border("constant")[t - k, c] * taps[k, c] for k in range(4))
