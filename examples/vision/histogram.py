import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w", dsl.u8), "counts": dsl.Output("256")}, dtypes=[dsl.s32])
def histogram(src: dsl.Tensor, counts: dsl.Tensor) -> None:
    """How many pixels have each brightness."""
    h, w = src.axes
    counts[src[h, w]] += 1


@histogram.reference
def expected(src: np.ndarray) -> np.ndarray:
    return np.bincount(src.ravel(), minlength=256).astype(np.int32)
