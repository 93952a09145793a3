"""The operators that put values at indices of a tensor. Each copies it first, and then updates the copy."""

from acl_gen import dsl
from acl_gen.dsl.dtypes import ALL
from acl_gen.dsl.ops.movement import copy_kernel
from acl_gen.dsl.ops.scattering import COMBINE, Combination

from .kernels import Lattice, entry_of, from_start


def _copy_of(plan: dsl.Plan, src: dsl.View) -> dsl.View:
    dst = plan.output(src.shape, src.dtype, src.quantization)
    plan.launch(copy_kernel, src, dst)
    return dst


@dsl.kernel(
    operands={
        "points": dsl.Input("n part", dsl.s32),
        "updates": dsl.Input("n inner"),
        "dst": dsl.InOut("entry inner"),
    },
    dtypes=ALL,
)
def scatter_points(
    points: dsl.Tensor, updates: dsl.Tensor, dst: dsl.Tensor, extents: tuple[int, ...], combine: Combination
) -> None:
    n, inner = updates.axes
    entry = entry_of([points.border("checked")[n, part] for part in range(len(extents))], extents)
    dst[entry, inner] = COMBINE[combine](dst[entry, inner], updates[n, inner])


@dsl.operator()
def put_points(
    plan: dsl.Plan,
    src: dsl.View,
    points: dsl.View,
    updates: dsl.View,
    *,
    extents: tuple[int, ...],
    combine: Combination,
) -> None:
    """The rows of src lie in a grid of `extents`, and each point names one."""
    plan.launch(scatter_points, points, updates, _copy_of(plan, src), extents=extents, combine=combine)


@dsl.kernel(
    operands={
        "indices": dsl.Input("... i", dsl.s32),
        "updates": dsl.Input("... i"),
        "dst": dsl.InOut("... n"),
    },
    dtypes=ALL,
)
def scatter_along(indices: dsl.Tensor, updates: dsl.Tensor, dst: dsl.Tensor, combine: Combination) -> None:
    (i,) = updates.axes
    n = from_start(indices[..., i], dst.shape[0])
    dst[..., n] = COMBINE[combine](dst[..., n], updates[..., i])


@dsl.operator()
def put_along(
    plan: dsl.Plan, src: dsl.View, indices: dsl.View, updates: dsl.View, *, axis: int, combine: Combination
) -> None:
    """Each update has an index along one axis. On the others it stays where it is."""
    others = [at for at in range(src.rank) if at != axis]
    part = _copy_of(plan, src)[
        tuple(slice(updates.shape[at] if at in others else None) for at in range(src.rank))
    ]
    views = (view.transpose([*others, axis]) for view in (indices, updates, part))
    plan.launch(scatter_along, *views, combine=combine)


@dsl.kernel(
    operands={
        "rows": dsl.Input("batch n", dsl.s32),
        "updates": dsl.Input("batch head n inner"),
        "dst": dsl.InOut("batch head row inner"),
    },
    dtypes=ALL,
)
def scatter_rows(rows: dsl.Tensor, updates: dsl.Tensor, dst: dsl.Tensor) -> None:
    batch, head, n, inner = updates.axes
    dst[batch, head, rows[batch, n], inner] = updates[batch, head, n, inner]


@dsl.operator()
def put_rows(plan: dsl.Plan, src: dsl.View, rows: dsl.View, updates: dsl.View) -> None:
    """Each batch has its own rows."""
    plan.launch(scatter_rows, rows, updates, _copy_of(plan, src))


@dsl.kernel(
    operands={
        "starts": dsl.Input("6", dsl.s32),
        "updates": dsl.Input("i j k l m n"),
        "dst": dsl.InOut("a b c d e f"),
    },
    dtypes=ALL,
)
def scatter_box(starts: dsl.Tensor, updates: dsl.Tensor, dst: dsl.Tensor, moves: tuple[bool, ...]) -> None:
    position = []
    for at, axis in enumerate(updates.axes):
        start = dsl.clip(starts[at], 0, dst.shape[at] - updates.shape[at])
        position.append(start + axis if moves[at] else axis)
    dst[tuple(position)] = updates[...]


@dsl.operator()
def put_box(plan: dsl.Plan, src: dsl.View, starts: dsl.View, updates: dsl.View) -> None:
    """Of tensors with 6 axes. A box that would stick out is moved inside."""
    moves = tuple(own != whole for own, whole in zip(updates.shape, src.shape, strict=True))
    plan.launch(scatter_box, starts, updates, _copy_of(plan, src), moves=moves)


@dsl.kernel(operands={"src": dsl.Input("..."), "dst": dsl.InOut("...")}, dtypes=ALL)
def overwrite(src: dsl.Tensor, dst: dsl.Tensor) -> None:
    """Unlike a copy, it tells the generator that dst has been written before."""
    dst[...] = src[...]


@dsl.operator()
def put_lattice(plan: dsl.Plan, src: dsl.View, updates: dsl.View, *, lattice: Lattice) -> None:
    """At rows of src that are all different."""
    plan.launch(overwrite, updates, Lattice(*lattice).of(_copy_of(plan, src), 0))
