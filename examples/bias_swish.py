import numpy as np

from acl_gen import dsl


@dsl.kernel(
    operands={"src": dsl.Input("n h w c"), "bias": dsl.Input("c"), "dst": dsl.Output("n h w c")},
    dtypes=[dsl.f32, dsl.f16],
    steps={"c": 16},
    leftover="overlap",
)
def bias_swish(src: dsl.Tensor, bias: dsl.Tensor, dst: dsl.Tensor, beta: float = 1.0) -> None:
    n, h, w, c = dst.axes
    x = src[n, h, w, c] + bias[c]
    dst[n, h, w, c] = x / (1 + dsl.exp(-beta * x))


@bias_swish.reference
def expected(src: np.ndarray, bias: np.ndarray, beta: float = 1.0) -> np.ndarray:
    x = src + bias
    return x / (1 + np.exp(-beta * x))
