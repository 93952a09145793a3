"""Everyday kernels on images."""

from acl_gen import dsl

from .cases import Access, Within, Work, everyday

IMAGE = (120, 637)
SMALL = (96, 320)


@everyday(
    Access.CONTIGUOUS,
    {"src": IMAGE},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[y * w + x] = clamp(src[y * w + x] + amount, 0, 255);
    """,
    amount=40,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def brighten(src: dsl.Tensor, dst: dsl.Tensor, amount: int) -> None:
    h, w = dst.axes
    dst[h, w] = dsl.clip(src[h, w].astype(dsl.s32) + amount, 0, 255).astype(dsl.u8)


@everyday(
    Access.CONTIGUOUS,
    {"src": IMAGE},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[y * w + x] = src[y * w + x] > level ? 255 : 0;
    """,
    level=100,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def threshold(src: dsl.Tensor, dst: dsl.Tensor, level: int) -> None:
    h, w = dst.axes
    dst[h, w] = dsl.where(src[h, w] > level, 255, 0)


@everyday(
    Access.CONTIGUOUS,
    {"front": IMAGE, "back": IMAGE, "alpha": IMAGE},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int i = y * w + x;
        dst[i] = (front[i] * alpha[i] + back[i] * (255 - alpha[i]) + 127) / 255;
      }
    """,
)
@dsl.kernel(
    operands={
        "front": dsl.Input("h w", dsl.u8),
        "back": dsl.Input("h w", dsl.u8),
        "alpha": dsl.Input("h w", dsl.u8),
        "dst": dsl.Output("h w", dsl.u8),
    }
)
def alpha_blend(front: dsl.Tensor, back: dsl.Tensor, alpha: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    a = alpha[h, w].astype(dsl.s32)
    mixed = front[h, w].astype(dsl.s32) * a + back[h, w].astype(dsl.s32) * (255 - a)
    dst[h, w] = ((mixed + 127) // 255).astype(dsl.u8)


@everyday(
    Access.CONTIGUOUS,
    {"src": SMALL},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++)
        dst[y * w + x] = fminf(fmaxf((src[y * w + x] - 128.0f) * gain + 128, 0), 255);
    """,
    steps_off=1,
    gain=1.3,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def contrast(src: dsl.Tensor, dst: dsl.Tensor, gain: float) -> None:
    h, w = dst.axes
    stretched = (src[h, w].astype(dsl.f32) - 128) * gain + 128
    dst[h, w] = dsl.clip(stretched, 0, 255).astype(dsl.u8)


@everyday(
    Access.REVERSED,
    {"src": IMAGE},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[y * w + x] = src[y * w + w - 1 - x];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def mirror(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    dst[h, w] = src[h, src.shape[1] - 1 - w]


@everyday(
    Access.NEIGHBOURS,
    {"src": SMALL},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int total = 0;
        for (int dy = -1; dy <= 1; dy++)
          for (int dx = -1; dx <= 1; dx++)
            total += src[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)];
        dst[y * w + x] = total / 9;
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def box_blur(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    total = 0
    for dy in (-1, 0, 1):
        for dx in (-1, 0, 1):
            total += src.border("edge")[h + dy, w + dx].astype(dsl.s32)
    dst[h, w] = (total // 9).astype(dsl.u8)


@everyday(
    Access.NEIGHBOURS,
    {"src": IMAGE},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        const uint8_t *p = src + (y + 1) * w + x + 1;
        dst[y * ow + x] = clamp(5 * p[0] - p[-w] - p[w] - p[-1] - p[1], 0, 255);
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("oh ow", dsl.u8)})
def sharpen(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=src.shape[0] - 2, ow=src.shape[1] - 2)
    y, x = dst.axes

    def at(dy: int, dx: int) -> dsl.Value:
        return src[y + dy, x + dx].astype(dsl.s32)

    sharp = 5 * at(1, 1) - at(0, 1) - at(2, 1) - at(1, 0) - at(1, 2)
    dst[y, x] = dsl.clip(sharp, 0, 255).astype(dsl.u8)


@everyday(
    Access.NEIGHBOURS,
    {"src": SMALL, "taps": Within((3, 3), -20, 70)},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        int total = 0;
        for (int dy = 0; dy < 3; dy++)
          for (int dx = 0; dx < 3; dx++) total += src[(y + dy) * w + x + dx] * taps[dy * 3 + dx];
        dst[y * ow + x] = clamp(total >> 8, 0, 255);
      }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("h w", dsl.u8),
        "taps": dsl.Input("3 3", dsl.s16),
        "dst": dsl.Output("oh ow", dsl.u8),
    }
)
def filter_3x3(src: dsl.Tensor, taps: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=src.shape[0] - 2, ow=src.shape[1] - 2)
    y, x = dst.axes
    total = 0
    for dy in range(3):
        for dx in range(3):
            total += src[y + dy, x + dx].astype(dsl.s32) * taps[dy, dx].astype(dsl.s32)
    dst[y, x] = dsl.clip(total >> 8, 0, 255).astype(dsl.u8)


@everyday(
    Access.NEIGHBOURS,
    {"src": SMALL},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int most = 0;
        for (int dy = -1; dy <= 1; dy++)
          for (int dx = -1; dx <= 1; dx++)
            most = max(most, src[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)]);
        dst[y * w + x] = most;
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def dilate(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    dy, dx = dsl.axis(3), dsl.axis(3)
    dst[h, w] = dsl.max(src.border("edge")[h + dy - 1, w + dx - 1], (dy, dx))


@everyday(
    Access.NEIGHBOURS,
    {"src": SMALL},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < ow; x++) {
        const uint16_t *p = src + y * w + x;
        dst[y * ow + x] = (p[0] + 4 * p[1] + 6 * p[2] + 4 * p[3] + p[4] + 8) >> 4;
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u16), "dst": dsl.Output("h ow", dsl.u16)})
def smooth_depth(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(ow=src.shape[1] - 4)
    y, x = dst.axes
    total = sum(tap * src[y, x + at].astype(dsl.s32) for at, tap in enumerate((1, 4, 6, 4, 1)))
    dst[y, x] = ((total + 8) >> 4).astype(dsl.u16)


@everyday(
    Access.INTERLEAVED,
    {"src": (*SMALL, 3)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        const uint8_t *p = src + (y * w + x) * 3;
        dst[y * w + x] = (77 * p[0] + 150 * p[1] + 29 * p[2] + 128) >> 8;
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w 3", dsl.u8), "dst": dsl.Output("h w", dsl.u8)})
def to_grey(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    red, green, blue = (src[h, w, c].astype(dsl.s32) for c in range(3))
    dst[h, w] = ((77 * red + 150 * green + 29 * blue + 128) >> 8).astype(dsl.u8)


@everyday(
    Access.INTERLEAVED,
    {"src": (64, 320, 4)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int i = (y * w + x) * 4;
        for (int c = 0; c < 3; c++) dst[i + c] = src[i + c] * src[i + 3] / 255;
        dst[i + 3] = src[i + 3];
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w 4", dsl.u8), "dst": dsl.Output("h w 4", dsl.u8)})
def premultiply(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w, _ = dst.axes
    alpha = src[h, w, 3]
    for c in range(3):
        dst[h, w, c] = (src[h, w, c].astype(dsl.s32) * alpha.astype(dsl.s32) // 255).astype(dsl.u8)
    dst[h, w, 3] = alpha


@everyday(
    Access.INTERLEAVED,
    {"src": IMAGE},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        const uint8_t *p = src + 2 * y * w + 2 * x;
        dst[y * ow + x] = (p[0] + p[1] + p[w] + p[w + 1] + 2) / 4;
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("oh ow", dsl.u8)})
def halve(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=src.shape[0] // 2, ow=src.shape[1] // 2)
    y, x = dst.axes
    total = sum(src[2 * y + dy, 2 * x + dx].astype(dsl.s32) for dy in range(2) for dx in range(2))
    dst[y, x] = ((total + 2) // 4).astype(dsl.u8)


@everyday(
    Access.INTERLEAVED,
    {"src": SMALL},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        int i = y * w + x, pixel = src[i];
        dst[3 * i] = (pixel >> 11) << 3;
        dst[3 * i + 1] = ((pixel >> 5) & 63) << 2;
        dst[3 * i + 2] = (pixel & 31) << 3;
      }
    """,
    about="dst",
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u16), "dst": dsl.Output("h w 3", dsl.u8)})
def unpack_565(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w, _ = dst.axes
    pixel = src[h, w]
    dst[h, w, 0] = ((pixel >> 11) << 3).astype(dsl.u8)
    dst[h, w, 1] = (((pixel >> 5) & 63) << 2).astype(dsl.u8)
    dst[h, w, 2] = ((pixel & 31) << 3).astype(dsl.u8)


@everyday(
    Work.SHORT_AXES,
    {"src": (*SMALL, 3), "mean": (3,), "scale": (3,)},
    """
    for (int c = 0; c < 3; c++)
      for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
          dst[(c * h + y) * w + x] = (src[(y * w + x) * 3 + c] - mean[c]) * scale[c];
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("h w 3", dsl.u8),
        "mean": dsl.Input("3", dsl.f32),
        "scale": dsl.Input("3", dsl.f32),
        "dst": dsl.Output("3 h w", dsl.f32),
    }
)
def to_planes(src: dsl.Tensor, mean: dsl.Tensor, scale: dsl.Tensor, dst: dsl.Tensor) -> None:
    c, h, w = dst.axes
    dst[c, h, w] = (src[h, w, c].astype(dsl.f32) - mean[c]) * scale[c]


@everyday(
    Access.REPEATED,
    {"src": (60, 320)},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) dst[y * ow + x] = src[y / 2 * w + x / 2];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("oh ow", dsl.u8)})
def double_size(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=2 * src.shape[0], ow=2 * src.shape[1])
    y, x = dst.axes
    dst[y, x] = src[y // 2, x // 2]


@everyday(
    Access.PERIODIC,
    {"src": IMAGE, "pattern": (4, 4)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++)
        dst[y * w + x] = src[y * w + x] > pattern[y % 4 * 4 + x % 4] ? 255 : 0;
    """,
    about="pattern",
)
@dsl.kernel(
    operands={
        "src": dsl.Input("h w", dsl.u8),
        "pattern": dsl.Input("4 4", dsl.u8),
        "dst": dsl.Output("h w", dsl.u8),
    }
)
def dither(src: dsl.Tensor, pattern: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    dst[h, w] = dsl.where(src[h, w] > pattern[h % 4, w % 4], 255, 0)


@everyday(
    Access.PERIODIC,
    {"raw": Within(SMALL, 0, 4096), "gains": Within((2, 2), 256, 600)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++)
        dst[y * w + x] = min(raw[y * w + x] * gains[y % 2 * 2 + x % 2] >> 8, 4095);
    """,
    about="gains",
)
@dsl.kernel(
    operands={
        "raw": dsl.Input("h w", dsl.u16),
        "gains": dsl.Input("2 2", dsl.u16),
        "dst": dsl.Output("h w", dsl.u16),
    }
)
def white_balance(raw: dsl.Tensor, gains: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    scaled = raw[h, w].astype(dsl.s32) * gains[h % 2, w % 2].astype(dsl.s32)
    dst[h, w] = dsl.minimum(scaled >> 8, 4095).astype(dsl.u16)


@everyday(
    Access.SMALL_TABLE,
    {"src": IMAGE, "curve": (256,)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[y * w + x] = curve[src[y * w + x]];
    """,
    about="curve",
)
@dsl.kernel(
    operands={
        "src": dsl.Input("h w", dsl.u8),
        "curve": dsl.Input("256", dsl.u8),
        "dst": dsl.Output("h w", dsl.u8),
    }
)
def tone_curve(src: dsl.Tensor, curve: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    dst[h, w] = curve[src[h, w]]


@everyday(
    Access.SMALL_TABLE,
    {"src": IMAGE, "levels": (16,)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[y * w + x] = levels[src[y * w + x] >> 4];
    """,
    about="levels",
)
@dsl.kernel(
    operands={
        "src": dsl.Input("h w", dsl.u8),
        "levels": dsl.Input("16", dsl.u8),
        "dst": dsl.Output("h w", dsl.u8),
    }
)
def posterize(src: dsl.Tensor, levels: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    dst[h, w] = levels.border("edge")[src[h, w] >> 4]


@everyday(
    Access.TRANSPOSED,
    {"src": IMAGE},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[x * h + y] = src[y * w + x];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("w h", dsl.u8)})
def transpose_image(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    w, h = dst.axes
    dst[w, h] = src[h, w]


@everyday(
    Access.TRANSPOSED,
    {"src": SMALL},
    """
    for (int x = 0; x < w; x++)
      for (int y = 0; y < h; y++) dst[x * h + y] = src[(h - 1 - y) * w + x];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u16), "dst": dsl.Output("w h", dsl.u16)})
def rotate_depth(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    w, h = dst.axes
    dst[w, h] = src[src.shape[0] - 1 - h, w]


@everyday(
    Work.DIFFERENCES,
    {"a": IMAGE, "b": IMAGE},
    """
    int total = 0;
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) total += abs(a[y * w + x] - b[y * w + x]);
    *dst = total;
    """,
)
@dsl.kernel(
    operands={"a": dsl.Input("h w", dsl.u8), "b": dsl.Input("h w", dsl.u8), "dst": dsl.Output("", dsl.s32)}
)
def frame_difference(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = a.axes
    dst[()] = dsl.sum(abs(a[h, w].astype(dsl.s32) - b[h, w].astype(dsl.s32)), (h, w))


@everyday(
    Work.DIFFERENCES,
    {"area": (32, 32), "block": (16, 16)},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        int total = 0;
        for (int dy = 0; dy < 16; dy++)
          for (int dx = 0; dx < 16; dx++) total += abs(area[(y + dy) * w + x + dx] - block[dy * 16 + dx]);
        dst[y * ow + x] = total;
      }
    """,
)
@dsl.kernel(
    operands={
        "area": dsl.Input("h w", dsl.u8),
        "block": dsl.Input("16 16", dsl.u8),
        "dst": dsl.Output("oh ow", dsl.s32),
    }
)
def block_match(area: dsl.Tensor, block: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=area.shape[0] - 15, ow=area.shape[1] - 15)
    y, x = dst.axes
    dy, dx = block.axes
    difference = area[y + dy, x + dx].astype(dsl.s32) - block[dy, dx].astype(dsl.s32)
    dst[y, x] = dsl.sum(abs(difference), (dy, dx))


@everyday(
    Work.ROW_REDUCTION,
    {"src": IMAGE},
    """
    for (int y = 0; y < h; y++) {
      int total = 0;
      for (int x = 0; x < w; x++) total += src[y * w + x];
      dst[y] = total;
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h", dsl.s32)})
def row_sums(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = src.axes
    dst[h] = dsl.sum(src[h, w].astype(dsl.s32), w)


@everyday(
    Work.COLUMN_REDUCTION,
    {"src": IMAGE},
    """
    for (int x = 0; x < w; x++) dst[x] = 0;
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) dst[x] += src[y * w + x];
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("w", dsl.s32)})
def column_sums(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = src.axes
    dst[w] = dsl.sum(src[h, w].astype(dsl.s32), h)


@everyday(
    Work.WHOLE_REDUCTION,
    {"src": IMAGE},
    """
    int count = 0;
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) count += src[y * w + x] > level;
    *dst = count;
    """,
    level=200,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("", dsl.s32)})
def count_bright(src: dsl.Tensor, dst: dsl.Tensor, level: int) -> None:
    h, w = src.axes
    dst[()] = dsl.sum((src[h, w] > level).astype(dsl.s32), (h, w))


@everyday(
    Work.GATHER,
    {"src": SMALL, "rows": Within(SMALL, -2, 98), "columns": Within(SMALL, -2, 322)},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        int i = y * ow + x;
        dst[i] = src[clamp(rows[i], 0, h - 1) * w + clamp(columns[i], 0, w - 1)];
      }
    """,
)
@dsl.kernel(
    operands={
        "src": dsl.Input("h w", dsl.u8),
        "rows": dsl.Input("oh ow", dsl.s16),
        "columns": dsl.Input("oh ow", dsl.s16),
        "dst": dsl.Output("oh ow", dsl.u8),
    }
)
def remap(src: dsl.Tensor, rows: dsl.Tensor, columns: dsl.Tensor, dst: dsl.Tensor) -> None:
    y, x = dst.axes
    dst[y, x] = src.border("edge")[rows[y, x], columns[y, x]]
