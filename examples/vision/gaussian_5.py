import numpy as np

from acl_gen import dsl

WEIGHTS = {-2: 1, -1: 4, 0: 6, 1: 4, 2: 1}  # by distance; they add up to 16


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def gaussian_5(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """A blur over 5 x 5 pixels: first down the columns, then along the rows."""
    h, w = dst.axes
    image = src.border("edge")

    @dsl.stage
    def down(y: dsl.Value, x: dsl.Value) -> dsl.Value:
        return sum(image[y + i, x].astype(dsl.u16) * weight for i, weight in WEIGHTS.items())

    total = sum(down(h, w + j) * weight for j, weight in WEIGHTS.items())
    dst[h, w] = dsl.rounding_shift(total, 8).astype(dsl.u8)


@gaussian_5.reference
def expected(src: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 2, "edge"), (5, 5))
    weights = np.outer([*WEIGHTS.values()], [*WEIGHTS.values()])
    return (np.tensordot(windows, weights) + 128 >> 8).astype(np.uint8)
