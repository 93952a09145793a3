import numpy as np

from acl_gen import dsl

SCALE = 1 / (4 * 3 * 255)  # of a slope: the weights of Sobel's filter, the side of the block, and a byte


@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("h w")}, dtypes=[dsl.f32])
def harris(src: dsl.Tensor, dst: dsl.Tensor, k: float = 0.04) -> None:
    """Harris's measure of corners: large where the slopes around a pixel point in two directions."""
    h, w = dst.axes

    def pixel(y: dsl.Value, x: dsl.Value) -> dsl.Value:
        return src.border("edge")[y, x].astype(dsl.s32)

    @dsl.stage(shape=src.shape)
    def products(y: dsl.Value, x: dsl.Value) -> tuple[dsl.Value, ...]:
        dx = sum((pixel(y + i, x + 1) - pixel(y + i, x - 1)) * (2 - abs(i)) for i in (-1, 0, 1))
        dy = sum((pixel(y + 1, x + j) - pixel(y - 1, x + j)) * (2 - abs(j)) for j in (-1, 0, 1))
        return dx * dx, dx * dy, dy * dy

    padded = products.border("edge")
    block = [padded(h + i, w + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    xx, xy, yy = (sum(terms).astype(dsl.f32) for terms in zip(*block, strict=True))
    dst[h, w] = (xx * yy - xy * xy - k * (xx + yy) ** 2) * SCALE**4


@harris.reference
def expected(src: np.ndarray, k: float) -> np.ndarray:
    def around(image: np.ndarray) -> np.ndarray:
        return np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))

    sobel = np.outer([1, 2, 1], [-1, 0, 1]) * SCALE
    dx, dy = np.tensordot(around(src), sobel), np.tensordot(around(src), sobel.T)
    xx, xy, yy = (around(product).sum(axis=(2, 3)) for product in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - k * (xx + yy) ** 2
