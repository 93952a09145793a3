"""Twelve kinds of kernel as a newcomer would write them, each with the same work in PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpu_cases import Case
from gpu_everyday import extreme, shifts, weighted

from acl_gen import dsl

CASES: dict[str, Case] = {}


def kind(
    output: str,
    peer: Callable[..., Any],
    dtype: dsl.DType = dsl.f32,
    flops: float = 0,
    **inputs: tuple[Any, ...],
) -> Callable[[Any], None]:
    """Each input is its axes and then its extents."""

    def register(function: Any) -> None:
        operands: dict[str, Any] = {name: dsl.Input(axes) for name, (axes, *_) in inputs.items()}
        kernel = dsl.kernel(operands={**operands, "dst": dsl.Output(output)}, dtypes=[dtype])(function)
        infos = [dsl.TensorInfo(shape, dtype) for _, *shape in inputs.values()]
        CASES[function.__name__] = Case(kernel, infos, peer, flops=flops)

    return register


@kind("", lambda t, x: x.sum(), src=("h w", 8192, 8192))
def whole_sum(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = src.axes
    dst[()] = dsl.sum(src[h, w], (h, w))


@kind(
    "b m n",
    lambda t, q, k: q @ k.mT,
    flops=2 * 32 * 1024**2 * 128,
    q=("b m d", 32, 1024, 128),
    k=("b n d", 32, 1024, 128),
)
def queries_by_keys(q: dsl.Tensor, k: dsl.Tensor, dst: dsl.Tensor) -> None:
    (b, m, n), d = dst.axes, q.axes[2]
    dst[b, m, n] = dsl.sum(q[b, m, d] * k[b, n, d], d)


@kind("w", lambda t, x: x.sum(0), src=("h w", 16384, 4096))
def sums_down_columns(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = src.axes
    dst[w] = dsl.sum(src[h, w], h)


@kind("h w", lambda t, x: x.softmax(1), src=("h w", 4_000_000, 16))
def short_softmax(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    h, w = dst.axes
    e = dsl.exp(src[h, w] - dsl.max(src[h, w], w))
    dst[h, w] = e / dsl.sum(e, w)


@kind("w h", lambda t, x: x.T.contiguous(), src=("h w", 8192, 8192))
def transpose_floats(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    w, h = dst.axes
    dst[w, h] = src[h, w]


@kind(
    "m", lambda t, matrix, vector: matrix @ vector, dsl.f16, matrix=("m k", 16384, 8192), vector=("k", 8192)
)
def half_matrix_vector(matrix: dsl.Tensor, vector: dsl.Tensor, dst: dsl.Tensor) -> None:
    m, k = matrix.axes
    dst[m] = dsl.sum(matrix[m, k] * vector[k], k)


@kind("m n", lambda t, a, b: a @ b, flops=2 * 4096**3, a=("m k", 4096, 4096), b=("k n", 4096, 4096))
def matrix_product(a: dsl.Tensor, b: dsl.Tensor, dst: dsl.Tensor) -> None:
    (m, n), k = dst.axes, a.axes[1]
    dst[m, n] = dsl.sum(a[m, k] * b[k, n], k)


def _convolved(t: Any, x: Any, weights: Any) -> Any:
    return t.conv2d(x.movedim(3, 1), weights.permute(3, 2, 0, 1), padding=1).movedim(1, 3)


@kind(
    "n h w o",
    _convolved,
    flops=2 * 32 * 56**2 * 9 * 128**2,
    src=("n h w c", 32, 56, 56, 128),
    weights=("i j c o", 3, 3, 128, 128),
)
def convolution(src: dsl.Tensor, weights: dsl.Tensor, dst: dsl.Tensor) -> None:
    (n, h, w, o), (i, j, c, _) = dst.axes, weights.axes
    dst[n, h, w, o] = dsl.sum(
        src.border("constant")[n, h + i - 1, w + j - 1, c] * weights[i, j, c, o], (i, j, c)
    )


@kind(
    "n y x c",
    lambda t, x: t.max_pool2d(x.movedim(3, 1), 3, 2).movedim(1, 3),
    src=("n h w c", 64, 113, 113, 64),
)
def pooling(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(y=(src.shape[1] - 1) // 2, x=(src.shape[2] - 1) // 2)
    (n, y, x, c), i, j = dst.axes, dsl.axis(3), dsl.axis(3)
    dst[n, y, x, c] = dsl.max(src.border("checked")[n, 2 * y + i, 2 * x + j, c], (i, j))


@kind("r c", lambda t, x, g: t.layer_norm(x, g.shape, g), src=("r c", 65536, 768), gain=("c", 768))
def normalize_rows(src: dsl.Tensor, gain: dsl.Tensor, dst: dsl.Tensor) -> None:
    r, c = dst.axes
    centred = src[r, c] - dsl.mean(src[r, c], c)
    dst[r, c] = centred / dsl.sqrt(dsl.mean(centred * centred, c) + 1e-5) * gain[c]


@kind("h w", lambda t, x: extreme(t, t.maximum, x, 3), dsl.u8, src=("h w", 12000, 12001))
def dilate_odd_rows(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    (h, w), i, j = dst.axes, dsl.axis(3), dsl.axis(3)
    dst[h, w] = dsl.max(src.border("edge")[h + i - 1, w + j - 1], (i, j))


@kind("c m", lambda t, x, taps: weighted(shifts(x, 16, 1), taps), src=("c n", 64, 1 << 20), taps=("k", 16))
def fir_filter(src: dsl.Tensor, taps: dsl.Tensor, dst: dsl.Tensor) -> None:
    dst.resize(m=src.shape[1] - taps.shape[0] + 1)
    (c, m), (k,) = dst.axes, taps.axes
    dst[c, m] = dsl.sum(src[c, m + k] * taps[k], k)
