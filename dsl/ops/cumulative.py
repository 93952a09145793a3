"""Sums along an axis, each up to its own position."""

import functools

from acl_gen import dsl

from .common.axes import checked_axis
from .common.types import FLOATS, INTEGERS


@functools.cache
def _kernel(columns: bool) -> dsl.Kernel:
    axes = "... n c" if columns else "... n"

    @dsl.kernel(
        operands={"src": dsl.Input(axes), "dst": dsl.Output(axes)},
        dtypes=(*FLOATS, *INTEGERS),
        name="cumsum_columns" if columns else "cumsum",
    )
    def running_sum(src: dsl.Tensor, dst: dsl.Tensor, exclusive: bool = False, reverse: bool = False) -> None:
        """The sum along n, up to each position."""
        n, *column = dst.axes
        newest = n + (1 if reverse else -1) if exclusive else n
        dst[...] = dsl.cumsum(src.border("constant")[..., newest, *column], n, reverse=reverse)

    return running_sum


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.s32),
        dsl.Form(dsl.f16, {"columns": True, "reverse": True, "exclusive": True}),
    ]
)
def cumsum(
    plan: dsl.Plan, src: dsl.View, *, axis: int = -1, exclusive: bool = False, reverse: bool = False
) -> None:
    """Each element added to all before it along an axis, or with `reverse`, to all after it.

    With `exclusive` the element itself is left out. Floats are added in order, f16 in f32. Integers wrap.
    """
    axis, dst = checked_axis(axis, src), plan.output(src.shape, src.dtype, src.quantization)
    columns = [src.rank - 1] if axis < src.rank - 1 else []
    order = [*(at for at in range(src.rank - 1) if at != axis), axis, *columns]
    views = (view.transpose(order) for view in (src, dst))
    plan.launch(_kernel(bool(columns)), *views, exclusive=exclusive, reverse=reverse)
