import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w 3"), "dst": dsl.Output("h w")}, dtypes=[dsl.u8])
def rgb_to_grey(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The luma of interleaved RGB, with BT.601's weights in 256ths."""
    h, w = dst.axes
    red, green, blue = (src[h, w, channel].astype(dsl.u16) for channel in range(3))
    dst[h, w] = dsl.rounding_shift(77 * red + 150 * green + 29 * blue, 8).astype(dsl.u8)


@rgb_to_grey.reference
def expected(src: np.ndarray) -> np.ndarray:
    return ((src @ np.array([77, 150, 29]) + 128) // 256).astype(np.uint8)
