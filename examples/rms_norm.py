import numpy as np

from acl_gen import dsl


@dsl.kernel(
    operands={"src": dsl.Input("... c"), "gain": dsl.Input("c"), "dst": dsl.Output("... c")},
    dtypes=[dsl.f32, dsl.f16],
)
def rms_norm(src: dsl.Tensor, gain: dsl.Tensor, dst: dsl.Tensor, epsilon: float = 1e-6) -> None:
    """Each row over its root mean square, times a gain for each channel."""
    (c,) = dst.axes
    x = src[..., c]
    scale = 1 / dsl.sqrt(dsl.mean(x * x, c) + epsilon)
    dst[..., c] = x * scale * gain[c]


@rms_norm.reference
def expected(src: np.ndarray, gain: np.ndarray, epsilon: float = 1e-6) -> np.ndarray:
    return src / np.sqrt(np.square(src).sum(-1, keepdims=True) / src.shape[-1] + epsilon) * gain
