import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "dst": dsl.Output("y x")}, dtypes=[dsl.s32])
def integral(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """The sum of all pixels above and to the left of each corner between pixels."""
    dst.resize(y=src.shape[0] + 1, x=src.shape[1] + 1)
    y, x = dst.axes
    pixel = src.border("constant", 0)[y - 1, x - 1].astype(dsl.s32)
    dst[y, x] = dsl.cumsum(dsl.cumsum(pixel, x), y)


@integral.reference
def expected(src: np.ndarray) -> np.ndarray:
    return np.pad(src, ((1, 0), (1, 0))).cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32)
