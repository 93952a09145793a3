import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w")}, dtypes=[dsl.s16])
def sobel_dx(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """How fast the brightness rises from left to right, smoothed over three rows."""
    h, w = dst.axes
    image = src.border("edge")

    def rise(y: dsl.Value) -> dsl.Value:
        return image[y, w + 1].astype(dsl.s16) - image[y, w - 1].astype(dsl.s16)

    dst[h, w] = rise(h - 1) + 2 * rise(h) + rise(h + 1)


@sobel_dx.reference
def expected(src: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 1, "edge"), (3, 3))
    return np.tensordot(windows, np.outer([1, 2, 1], [-1, 0, 1])).astype(np.int16)
