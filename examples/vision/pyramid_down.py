import numpy as np

from acl_gen import dsl

WEIGHTS = {-2: 1, -1: 4, 0: 6, 1: 4, 2: 1}  # by distance; they add up to 16


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("half_h half_w")}, dtypes=[dsl.u8])
def pyramid_down(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The image at half its size: every second pixel of a blur over 5 x 5."""
    dst.resize(half_h=(src.shape[0] + 1) // 2, half_w=(src.shape[1] + 1) // 2)
    h, w = dst.axes
    image = src.border("reflect")

    @dsl.stage
    def down(y: dsl.Value, x: dsl.Value) -> dsl.Value:
        return sum(image[2 * y + i, x].astype(dsl.u16) * weight for i, weight in WEIGHTS.items())

    total = sum(down(h, 2 * w + j) * weight for j, weight in WEIGHTS.items())
    dst[h, w] = dsl.rounding_shift(total, 8).astype(dsl.u8)


@pyramid_down.reference
def expected(src: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 2, "reflect"), (5, 5))[::2, ::2]
    weights = np.outer([*WEIGHTS.values()], [*WEIGHTS.values()])
    return (np.tensordot(windows, weights) + 128 >> 8).astype(np.uint8)
