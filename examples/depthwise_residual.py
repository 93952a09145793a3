import numpy as np

from acl_gen import dsl


@dsl.kernel(
    operands={
        "src": dsl.Input("n h w c"),
        "weights": dsl.Input("3 3 c", constant=True),
        "bias": dsl.Input("c", constant=True),
        "dst": dsl.Output("n h w c"),
    },
)
def depthwise_residual(src: dsl.Tensor, weights: dsl.Tensor, bias: dsl.Tensor, dst: dsl.Tensor) -> None:
    """A 3x3 depthwise convolution, a leaky ReLU and a skip connection, in one pass."""
    n, h, w, c = dst.axes
    kh, kw, _ = weights.axes
    x = src.border("constant")[n, h + kh - 1, w + kw - 1, c]
    y = dsl.sum(x * weights[kh, kw, c], (kh, kw)) + bias[c]
    dst[n, h, w, c] = dsl.maximum(y, 0.125 * y) + src[n, h, w, c]


@depthwise_residual.reference
def expected(src: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    padded, (_, h, w, _) = np.pad(src, [(0, 0), (1, 1), (1, 1), (0, 0)]), src.shape
    y = bias + sum(padded[:, i : i + h, j : j + w] * weights[i, j] for i, j in np.ndindex(3, 3))
    return np.where(y > 0, y, y / 8) + src
