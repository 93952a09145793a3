"""What test_plain_calls.py emits."""

import numpy as np

from acl_gen import dsl


@dsl.kernel(operands={"src": dsl.Input("h w"), "dst": dsl.Output("h w")})
def shifted(src, dst, by: float):
    dst[...] = src[...] + by


@dsl.kernel(
    operands={"src": dsl.Input("... c"), "gains": dsl.Input("c", constant=True), "dst": dsl.Output("... c")}
)
def gained(src, gains, dst):
    dst[...] = src[...] * dsl.sqrt(gains[...])


@dsl.kernel(operands={"src": dsl.Input("r c"), "dst": dsl.Output("r")})
def row_means(src, dst):
    r, c = src.axes
    dst[r] = dsl.mean(src[r, c], c)


@dsl.kernel(operands={"src": dsl.Input("r c"), "means": dsl.Input("r"), "dst": dsl.Output("r c")})
def less_means(src, means, dst, gain: float):
    r, c = dst.axes
    dst[r, c] = (src[r, c] - means[r]) * gain


@dsl.operator(forms=[dsl.Form(dsl.f32)])
def centred(plan, src, *, gain: float = 1.0, skip: int = 0):
    """Each row without its first columns, backwards, less its mean."""
    if not 0 <= skip < src.shape[1]:
        raise dsl.ArgumentError("it must keep a column")
    kept, means = src[:, skip:], plan.temporary(src.shape[:1], src.dtype)
    plan.launch(row_means, kept, means)
    plan.launch(less_means, kept[:, ::-1], means, plan.output(kept.shape, src.dtype), gain=gain)


@centred.example
def example(dtype, width, rng: np.random.Generator):
    return dsl.Example([dsl.TensorInfo((3, width + 1), dtype)])
