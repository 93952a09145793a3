import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def sobel(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The strength of edges, |gx| + |gy|, saturated."""
    h, w = dst.axes

    def at(down: int, right: int) -> dsl.Value:
        return src.border("edge")[h + down, w + right].astype(dsl.s16)

    gx = at(-1, 1) - at(-1, -1) + 2 * (at(0, 1) - at(0, -1)) + at(1, 1) - at(1, -1)
    gy = at(1, -1) - at(-1, -1) + 2 * (at(1, 0) - at(-1, 0)) + at(1, 1) - at(-1, 1)
    dst[h, w] = (abs(gx) + abs(gy)).astype(dsl.u8, saturate=True)


@sobel.reference
def expected(src: np.ndarray) -> np.ndarray:
    if src.size == 0:
        return src
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 1, "edge"), (3, 3))
    across = np.outer([1, 2, 1], [-1, 0, 1])
    strength = abs(np.tensordot(windows, across)) + abs(np.tensordot(windows, across.T))
    return np.minimum(strength, 255).astype(np.uint8)
