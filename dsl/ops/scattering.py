"""A tensor with some of its elements replaced or updated, at indices that come with the call."""

import operator
from collections.abc import Callable
from typing import Literal

from acl_gen import dsl

from .common.axes import checked_axis
from .common.elements import require_same_quantization
from .common.moving import moved_output
from .common.types import NUMBERS
from .movement import copy_kernel

Combination = Literal["replace", "add", "mul", "min", "max"]

_INDICES = (dsl.s32, dsl.s64)
COMBINE: dict[str, Callable[[dsl.Value, dsl.Value], dsl.Value]] = {
    "replace": lambda _, update: update,
    "add": operator.add,
    "mul": operator.mul,
    "min": dsl.minimum,
    "max": dsl.maximum,
}


def _from_start(index: dsl.Value, extent: dsl.Value) -> dsl.Value:
    wide = index.astype(dsl.s64)
    return dsl.where(wide < 0, wide + extent, wide)


@dsl.kernel(
    operands={
        "indices": dsl.Input("i", _INDICES),
        "updates": dsl.Input("... i c"),
        "dst": dsl.InOut("... n c"),
    },
    dtypes=NUMBERS,
)
def scatter_slices(indices: dsl.Tensor, updates: dsl.Tensor, dst: dsl.Tensor, combine: Combination) -> None:
    """Each index says where a whole slice goes."""
    require_same_quantization(dst, updates)
    i, c = updates.axes
    n = _from_start(indices[i], dst.shape[0])
    dst[..., n, c] = COMBINE[combine](dst[..., n, c], updates[..., i, c])


@dsl.kernel(
    operands={
        "indices": dsl.Input("... i", _INDICES),
        "updates": dsl.Input("... i"),
        "dst": dsl.InOut("... n"),
    },
    dtypes=NUMBERS,
)
def scatter_elements(indices: dsl.Tensor, updates: dsl.Tensor, dst: dsl.Tensor, combine: Combination) -> None:
    """Each index says where one element goes."""
    require_same_quantization(dst, updates)
    (i,) = updates.axes
    n = _from_start(indices[..., i], dst.shape[0])
    dst[..., n] = COMBINE[combine](dst[..., n], updates[..., i])


def launch_scatter(
    plan: dsl.Plan, dst: dsl.View, indices: dsl.View, updates: dsl.View, axis: int, combine: Combination
) -> None:
    """Updates `dst` in place."""
    axis = checked_axis(axis, dst)
    others = [at for at in range(dst.rank) if at != axis]
    if updates.rank != dst.rank or any(updates.shape[at] != dst.shape[at] for at in others):
        raise dsl.ArgumentError(
            f"updates {updates.shape} must be like src {dst.shape} on all axes but {axis}"
        )
    if indices.shape not in (updates.shape, updates.shape[axis : axis + 1]):
        raise dsl.ArgumentError(
            f"indices must have the shape of updates, {updates.shape}, or one entry for each slice, "
            f"{updates.shape[axis : axis + 1]}, but have {indices.shape}"
        )
    if dst.quantization and combine in ("add", "mul"):
        raise dsl.ArgumentError(f"quantized elements cannot {combine}; dequantize them first")
    if indices.shape != updates.shape and axis < dst.rank - 1:
        order = [*others[:-1], axis, others[-1]]
        plan.launch(scatter_slices, indices, updates.transpose(order), dst.transpose(order), combine=combine)
        return
    order = [*others, axis]
    each = indices.transpose(order) if indices.shape == updates.shape else indices
    plan.launch(scatter_elements, each, updates.transpose(order), dst.transpose(order), combine=combine)


@dsl.operator(
    forms=[
        dsl.Form(dsl.f32),
        dsl.Form(dsl.s32, {"combine": "add", "elements": True}),
        dsl.Form(dsl.qasymm8, {"combine": "max"}),
    ],
    acl="NEScatter",
)
def scatter(
    plan: dsl.Plan,
    src: dsl.View,
    indices: dsl.View,
    updates: dsl.View,
    *,
    axis: int = 0,
    combine: Combination = "replace",
) -> None:
    """src, with `updates` put at `indices` along an axis: one for each slice of them, or for each element.

    A negative index counts from the end, and one that lies outside is left out. Of updates that replace one
    element, the last wins.
    """
    dst = moved_output(plan, src.shape, src.dtype, src.quantization)
    plan.launch(copy_kernel, src, dst)
    launch_scatter(plan, dst, indices, updates, axis, combine)
