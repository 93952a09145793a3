"""Everyday kernels on points, vectors and meshes."""

from acl_gen import dsl

from .cases import Access, Within, Work, everyday

POINTS = 10_001
XYZ = (POINTS, 3)


@everyday(
    Work.SHORT_AXES,
    {"points": (POINTS, 4), "matrix": (4, 4)},
    """
    for (int i = 0; i < n; i++)
      for (int row = 0; row < 4; row++) {
        float total = 0;
        for (int k = 0; k < 4; k++) total += matrix[row * 4 + k] * points[i * 4 + k];
        dst[i * 4 + row] = total;
      }
    """,
)
@dsl.kernel(
    operands={
        "points": dsl.Input("n 4", dsl.f32),
        "matrix": dsl.Input("4 4", dsl.f32),
        "dst": dsl.Output("n 4", dsl.f32),
    }
)
def project_points(points: dsl.Tensor, matrix: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, row = dst.axes
    k = dsl.axis(4)
    dst[n, row] = dsl.sum(matrix[row, k] * points[n, k], k)


@everyday(
    Work.SHORT_AXES,
    {"points": XYZ, "pose": (3, 4)},
    """
    for (int i = 0; i < n; i++) {
      float x = points[3 * i], y = points[3 * i + 1], z = points[3 * i + 2];
      for (int row = 0; row < 3; row++)
        dst[3 * i + row] = pose[4 * row] * x + pose[4 * row + 1] * y
            + pose[4 * row + 2] * z + pose[4 * row + 3];
    }
    """,
)
@dsl.kernel(
    operands={
        "points": dsl.Input("n 3", dsl.f32),
        "pose": dsl.Input("3 4", dsl.f32),
        "dst": dsl.Output("n 3", dsl.f32),
    }
)
def move_points(points: dsl.Tensor, pose: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, _ = dst.axes
    x, y, z = (points[n, k] for k in range(3))
    for row in range(3):
        dst[n, row] = pose[row, 0] * x + pose[row, 1] * y + pose[row, 2] * z + pose[row, 3]


@everyday(
    Work.SHORT_AXES,
    {"a": (2_001, 4, 4), "b": (2_001, 4, 4)},
    """
    for (int i = 0; i < n; i++)
      for (int row = 0; row < 4; row++)
        for (int column = 0; column < 4; column++) {
          float total = 0;
          for (int k = 0; k < 4; k++) total += a[i * 16 + row * 4 + k] * b[i * 16 + k * 4 + column];
          dst[i * 16 + row * 4 + column] = total;
        }
    """,
)
@dsl.kernel(
    operands={
        "a": dsl.Input("n 4 4", dsl.f32),
        "b": dsl.Input("n 4 4", dsl.f32),
        "dst": dsl.Output("n 4 4", dsl.f32),
    }
)
def compose_matrices(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, row, column = dst.axes
    dst[n, row, column] = sum(a[n, row, k] * b[n, k, column] for k in range(4))


@everyday(
    Work.SHORT_AXES,
    {"src": XYZ},
    """
    for (int i = 0; i < n; i++) {
      const float *v = src + 3 * i;
      float length = sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
      for (int c = 0; c < 3; c++) dst[3 * i + c] = v[c] / length;
    }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("n 3", dsl.f32), "dst": dsl.Output("n 3", dsl.f32)})
def unit_vectors(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, c = dst.axes
    k = dsl.axis(3)
    dst[n, c] = src[n, c] / dsl.sqrt(dsl.sum(src[n, k] * src[n, k], k))


@everyday(
    Access.INTERLEAVED,
    {"a": XYZ, "b": XYZ},
    """
    for (int i = 0; i < 3 * n; i += 3) {
      dst[i] = a[i + 1] * b[i + 2] - a[i + 2] * b[i + 1];
      dst[i + 1] = a[i + 2] * b[i] - a[i] * b[i + 2];
      dst[i + 2] = a[i] * b[i + 1] - a[i + 1] * b[i];
    }
    """,
)
@dsl.kernel(
    operands={
        "a": dsl.Input("n 3", dsl.f32),
        "b": dsl.Input("n 3", dsl.f32),
        "dst": dsl.Output("n 3", dsl.f32),
    }
)
def cross_products(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, _ = dst.axes
    dst[n, 0] = a[n, 1] * b[n, 2] - a[n, 2] * b[n, 1]
    dst[n, 1] = a[n, 2] * b[n, 0] - a[n, 0] * b[n, 2]
    dst[n, 2] = a[n, 0] * b[n, 1] - a[n, 1] * b[n, 0]


@everyday(
    Work.COLUMN_REDUCTION,
    {"points": XYZ},
    """
    for (int c = 0; c < 3; c++) dst[c] = points[c];
    for (int i = 0; i < n; i++)
      for (int c = 0; c < 3; c++) dst[c] = fminf(dst[c], points[3 * i + c]);
    """,
)
@dsl.kernel(operands={"points": dsl.Input("n 3", dsl.f32), "dst": dsl.Output("3", dsl.f32)})
def lower_corner(points: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, _ = points.axes
    (c,) = dst.axes
    dst[c] = dsl.min(points[n, c], n)


@everyday(
    Work.WHOLE_REDUCTION,
    {"points": (POINTS, 2)},
    """
    float total = 0;
    for (int i = 0; i < n - 1; i++) {
      float dx = points[2 * i + 2] - points[2 * i], dy = points[2 * i + 3] - points[2 * i + 1];
      total += sqrtf(dx * dx + dy * dy);
    }
    *dst = total;
    """,
)
@dsl.kernel(operands={"points": dsl.Input("n 2", dsl.f32), "dst": dsl.Output("", dsl.f32)})
def path_length(points: dsl.Tensor, dst: dsl.Tensor) -> None:
    dsl.require(points.shape[0] >= 1, "a path needs a point")
    i = dsl.axis(points.shape[0] - 1)
    dx, dy = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
    dst[()] = dsl.sum(dsl.sqrt(dx * dx + dy * dy), i)


@everyday(
    Work.ARGMAX,
    {"points": (2_001, 3), "centres": (20, 3)},
    """
    for (int i = 0; i < n; i++) {
      float least = 1e30f;
      int best = 0;
      for (int j = 0; j < k; j++) {
        float distance = 0;
        for (int c = 0; c < 3; c++) {
          float d = points[3 * i + c] - centres[3 * j + c];
          distance += d * d;
        }
        if (distance < least) least = distance, best = j;
      }
      dst[i] = best;
    }
    """,
)
@dsl.kernel(
    operands={
        "points": dsl.Input("n 3", dsl.f32),
        "centres": dsl.Input("k 3", dsl.f32),
        "dst": dsl.Output("n", dsl.s32),
    }
)
def nearest_centre(points: dsl.Tensor, centres: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n,), (k, _) = dst.axes, centres.axes
    distance = sum((points[n, c] - centres[k, c]) ** 2 for c in range(3))
    dst[n] = dsl.argmin(distance, k)


@everyday(
    Access.INTERLEAVED,
    {"points": Within((2 * POINTS, 2), -100, 740)},
    """
    for (int i = 0; i < n; i++) {
      int x = points[2 * i], y = points[2 * i + 1];
      dst[i] = x >= 0 && x < width && y >= 0 && y < height;
    }
    """,
    width=640,
    height=480,
)
@dsl.kernel(operands={"points": dsl.Input("n 2", dsl.s16), "dst": dsl.Output("n", dsl.u8)})
def inside_box(points: dsl.Tensor, dst: dsl.Tensor, width: int, height: int) -> None:
    (n,) = dst.axes
    x, y = points[n, 0], points[n, 1]
    dst[n] = ((x >= 0) & (x < width) & (y >= 0) & (y < height)).astype(dsl.u8)


@everyday(
    Work.GATHER,
    {"vertices": (3_000, 3), "corners": Within((6_001, 3), 0, 3_000)},
    """
    for (int i = 0; i < n; i++)
      for (int c = 0; c < 3; c++) {
        float total = 0;
        for (int k = 0; k < 3; k++) total += vertices[3 * clamp(corners[3 * i + k], 0, v - 1) + c];
        dst[3 * i + c] = total / 3;
      }
    """,
)
@dsl.kernel(
    operands={
        "vertices": dsl.Input("v 3", dsl.f32),
        "corners": dsl.Input("n 3", dsl.s32),
        "dst": dsl.Output("n 3", dsl.f32),
    }
)
def triangle_centres(vertices: dsl.Tensor, corners: dsl.Tensor, dst: dsl.Tensor) -> None:
    n, c = dst.axes
    dst[n, c] = sum(vertices.border("edge")[corners[n, k], c] for k in range(3)) / 3


@everyday(
    Access.NEIGHBOURS,
    {"src": (96, 320)},
    """
    for (int y = 0; y < oh; y++)
      for (int x = 0; x < ow; x++) {
        const float *p = src + (y + 1) * w + x + 1;
        dst[y * ow + x] = 0.25f * (p[-w] + p[w] + p[-1] + p[1]);
      }
    """,
)
@dsl.kernel(operands={"src": dsl.Input("h w", dsl.f32), "dst": dsl.Output("oh ow", dsl.f32)})
def relax_heights(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(oh=src.shape[0] - 2, ow=src.shape[1] - 2)
    y, x = dst.axes
    dst[y, x] = 0.25 * (src[y, x + 1] + src[y + 2, x + 1] + src[y + 1, x] + src[y + 1, x + 2])


@everyday(
    Access.INTERLEAVED,
    {"depth": (64, 320)},
    """
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        float z = depth[y * w + x] * 0.001f, *point = dst + (y * w + x) * 3;
        point[0] = (x - cx) * z / focal;
        point[1] = (y - cy) * z / focal;
        point[2] = z;
      }
    """,
    about="dst",
    cx=160.0,
    cy=32.0,
    focal=290.0,
)
@dsl.kernel(operands={"depth": dsl.Input("h w", dsl.u16), "dst": dsl.Output("h w 3", dsl.f32)})
def depth_to_points(depth: dsl.Tensor, dst: dsl.Tensor, cx: float, cy: float, focal: float) -> None:
    h, w, _ = dst.axes
    z = depth[h, w].astype(dsl.f32) * 0.001
    dst[h, w, 0] = (dsl.constant(w, dsl.f32) - cx) * z / focal
    dst[h, w, 1] = (dsl.constant(h, dsl.f32) - cy) * z / focal
    dst[h, w, 2] = z
