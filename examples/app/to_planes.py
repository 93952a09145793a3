import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w c", dsl.u8), "dst": dsl.Output("c h w")})
def to_planes(src: dsl.Tensor, dst: dsl.Tensor, mean: float, gain: float) -> None:
    """A camera's interleaved bytes, as the planes of floats that a model takes."""
    c, h, w = dst.axes
    dst[c, h, w] = (src[h, w, c].astype(dsl.f32) - mean) * gain


@to_planes.reference
def expected(src: np.ndarray, mean: float, gain: float) -> np.ndarray:
    return (src.transpose(2, 0, 1) - mean) * gain
