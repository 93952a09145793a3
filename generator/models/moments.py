"""Means and variances that survive a large offset.

A plain sum of values near 1000 drops the digits in which they differ. These kernels sum the distances from a
pivot instead, which is one of the values.
"""

import functools
import math
from collections.abc import Callable, Sequence

from acl_gen import dsl
from acl_gen.dsl.ops.common.axes import Axes, checked_axes
from acl_gen.dsl.ops.common.types import FLOATS
from acl_gen.dsl.ops.row_norms import PIVOT_PERCENTS, median
from acl_gen.dsl.sizes import largest

# Among this few elements, none can be so many standard deviations from the rest as to be a bad pivot.
_FEW = 256


def _pivot(src: dsl.Tensor, rank: int, few: bool) -> dsl.Value:
    """The first `rank` named axes of `src` are the reduced ones."""

    def sample(percent: int) -> dsl.Value:
        position = (extent * percent // 100 for extent in src.shape[:rank])
        return src.border("checked")[..., *position, *src.axes[rank:]].astype(dsl.f32)

    first, middle, last = map(sample, PIVOT_PERCENTS)
    return middle if few else median(first, middle, last)


def _mean_distance(src: dsl.Tensor, rank: int, pivot: dsl.Value) -> dsl.Value:
    total = dsl.sum(src[..., *src.axes].astype(dsl.f32) - pivot, src.axes[:rank])
    return dsl.rounded(total * (1 / math.prod(src.shape[:rank])))


def _pivoted_mean(src: dsl.Tensor, dst: dsl.Tensor, few: bool = False) -> None:
    rank = len(src.axes) - len(dst.axes)
    pivot = _pivot(src, rank, few)
    pivot = dsl.where(abs(pivot) < math.inf, pivot, 0)  # so that the mean of infinities is not NaN
    dst[...] = (pivot + _mean_distance(src, rank, pivot)).astype(dst.dtype)


def _moments(
    src: dsl.Tensor, mean: dsl.Tensor, excess: dsl.Tensor, squares: dsl.Tensor, few: bool = False
) -> None:
    """`excess` is how far rounding has moved the mean up. `squares` sums the squared distances from it."""
    rank = len(src.axes) - len(mean.axes)
    x, axes, pivot = src[..., *src.axes].astype(dsl.f32), src.axes[:rank], _pivot(src, rank, few)
    distance = _mean_distance(src, rank, pivot)
    centre = pivot + distance
    mean[...] = centre
    excess[...] = centre - pivot - distance
    squares[...] = dsl.sum((x - centre) ** 2, axes)


# The root and the divisions have a kernel of their own, where they run on whole vectors.
@dsl.kernel(
    operands={
        "squares": dsl.Input("..."),
        "excess": dsl.Input("..."),
        "factor": dsl.Output("..."),
        "shift": dsl.Output("..."),
    },
    dtypes=[dsl.f32],
    name="inverse_deviation",
)
def _inverse_deviation(
    squares: dsl.Tensor,
    excess: dsl.Tensor,
    factor: dsl.Tensor,
    shift: dsl.Tensor,
    count: int,
    epsilon: float,
) -> None:
    variance = dsl.maximum(squares[...] / count - excess[...] ** 2, 0)
    inverse = 1 / dsl.sqrt(variance + epsilon)
    factor[...] = inverse
    shift[...] = excess[...] * inverse


@dsl.kernel(
    operands={
        "src": dsl.Input("..."),
        **{name: dsl.Input("...", dsl.f32) for name in ("mean", "factor", "shift")},
        "dst": dsl.Output("..."),
    },
    dtypes=FLOATS,
    name="standardize",
)
def _standardize(
    src: dsl.Tensor, mean: dsl.Tensor, factor: dsl.Tensor, shift: dsl.Tensor, dst: dsl.Tensor
) -> None:
    dst[...] = ((src[...].astype(dsl.f32) - mean[...]) * factor[...] + shift[...]).astype(dst.dtype)


@functools.cache
def _kernel(body: Callable[..., None], rank: int, columns: bool) -> dsl.Kernel:
    """`rank` axes are reduced. They come last, but for `columns` one more axis follows them."""
    reduced, inner = " ".join(f"k{at}" for at in range(rank)), " c" if columns else ""
    operands: dict[str, dsl.Input | dsl.Output] = {"src": dsl.Input(f"... {reduced}{inner}")}
    if body is _moments:
        operands |= {name: dsl.Output(f"...{inner}", dsl.f32) for name in ("mean", "excess", "squares")}
    else:
        operands["dst"] = dsl.Output(f"...{inner}")
    return dsl.kernel(operands=operands, dtypes=FLOATS, name=body.__name__.strip("_"))(body)


def _reduce(
    plan: dsl.Plan,
    body: Callable[..., None],
    src: dsl.View,
    axes: Sequence[int],
    results: Sequence[dsl.View],
) -> None:
    """`results` have the extent 1 on each of `axes`."""
    kept = [at for at in range(src.rank) if at not in axes]
    inner = [at for at in kept if at == src.rank - 1]
    outer = [at for at in kept if at not in inner]
    results = [view[tuple(0 if at in axes else slice(None) for at in range(src.rank))] for view in results]
    count, shape = _count(src, axes), results[0].shape
    moved = src.transpose([*outer, *axes, *inner])
    moved = moved.reshape([*shape[: len(outer)], count, *shape[len(outer) :]]) or moved
    kernel = _kernel(body, moved.rank - len(kept), bool(inner))
    plan.launch(kernel, moved, *results, few=largest(count) <= _FEW)


def _count(src: dsl.View, axes: Sequence[int]) -> int:
    return math.prod(src.shape[at] for at in axes)


def _reduced_shape(src: dsl.View, axes: Sequence[int]) -> list[int]:
    return [1 if at in axes else extent for at, extent in enumerate(src.shape)]


@dsl.operator()
def pivoted_mean(plan: dsl.Plan, src: dsl.View, *, axis: Axes, keepdims: bool = True) -> None:
    """The mean of floats over axes that are not empty."""
    axes = checked_axes(axis, src)
    if keepdims:
        dst = plan.output(_reduced_shape(src, axes), src.dtype)
    else:
        dst = plan.output([extent for at, extent in enumerate(src.shape) if at not in axes], src.dtype)
        dst = dst[tuple(None if at in axes else slice(None) for at in range(src.rank))]
    _reduce(plan, _pivoted_mean, src, axes, [dst])


@dsl.operator()
def standardize(plan: dsl.Plan, src: dsl.View, *, axis: Axes, epsilon: float) -> None:
    """(x - mean) / sqrt(variance + epsilon) over an axis, or several."""
    axes, dst = checked_axes(axis, src), plan.output(src.shape, src.dtype)
    if not src.info.size:
        return
    count, shape = _count(src, axes), _reduced_shape(src, axes)
    mean, excess, squares, factor, shift = (plan.temporary(shape, dsl.f32) for _ in range(5))
    _reduce(plan, _moments, src, axes, [mean, excess, squares])
    plan.launch(_inverse_deviation, squares, excess, factor, shift, count=count, epsilon=epsilon)
    plan.launch(_standardize, src, mean, factor, shift, dst)
