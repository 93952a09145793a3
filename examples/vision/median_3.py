import numpy as np

from acl_gen import dsl


def in_order(a: dsl.Value, b: dsl.Value, c: dsl.Value) -> tuple[dsl.Value, dsl.Value, dsl.Value]:
    low, high = dsl.minimum(a, b), dsl.maximum(a, b)
    return dsl.minimum(low, c), dsl.maximum(low, dsl.minimum(high, c)), dsl.maximum(high, c)


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def median_3(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The median of the 3 x 3 pixels around each."""
    h, w = dst.axes
    image = src.border("edge")
    rows = [in_order(image[y, w - 1], image[y, w], image[y, w + 1]) for y in (h - 1, h, h + 1)]
    lows, middles, highs = (in_order(*column) for column in zip(*rows, strict=True))
    # With the rows and then the columns in order, the median lies on the rising diagonal.
    dst[h, w] = in_order(lows[2], middles[1], highs[0])[1]


@median_3.reference
def expected(src: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 1, "edge"), (3, 3))
    return np.median(windows, axis=(2, 3)).astype(np.uint8)
