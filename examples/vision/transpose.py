import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("w h")}, dtypes=[dsl.u8])
def transpose(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Rows become columns."""
    w, h = dst.axes
    dst[w, h] = src[h, w]


@transpose.reference
def expected(src: np.ndarray) -> np.ndarray:
    return src.T
