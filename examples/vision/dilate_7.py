import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def dilate_7(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The brightest of the 7 x 7 pixels around each."""
    h, w = dst.axes
    i, j = dsl.axis(7, "i"), dsl.axis(7, "j")

    @dsl.stage
    def down(y: dsl.Value, x: dsl.Value) -> dsl.Value:
        return dsl.max(src.border("edge")[y + i - 3, x], i)

    dst[h, w] = dsl.max(down(h, w + j - 3), j)


@dilate_7.reference
def expected(src: np.ndarray) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(np.pad(src, 3, "edge"), (7, 7)).max(axis=(2, 3))
