import numpy as np

from acl_gen import dsl

SIDE = 15


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def box_15(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The mean of the 15 x 15 pixels around each. The generator finds the stage and the running sum."""
    h, w = dst.axes
    i, j = dsl.axis(SIDE, "i"), dsl.axis(SIDE, "j")
    pixel = src.border("edge")[h + i - SIDE // 2, w + j - SIDE // 2]
    total = dsl.sum(pixel.astype(dsl.u16), (j, i))
    dst[h, w] = ((total + SIDE**2 // 2) // SIDE**2).astype(dsl.u8)


@box_15.reference
def expected(src: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, SIDE // 2, "edge"), (SIDE, SIDE))
    return np.rint(windows.mean(axis=(2, 3))).astype(np.uint8)
