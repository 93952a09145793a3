"""Operators that pick elements by the indices in a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes
from acl_gen.dsl.dtypes import Array

from .. import kernels
from ..errors import need
from ..graph import Graph, GraphTensor
from . import movement
from .movement import axis_of, broadcast, cast, sliced

_MOST_AXES_OF_A_GRID = 4


def check_indices(indices: GraphTensor, extents: Sequence[int], from_end: bool = True) -> None:
    """With several extents, the last axis of `indices` has an entry for each.

    Indices that are not constant are checked when the model runs, by `models.index_checks`.
    """
    need(indices.dtype.storage.is_integer, "its indices cannot be floats")
    need(all(extents) or not indices.info.size, f"every index lies outside the extents {tuple(extents)}")
    if indices.data is not None and indices.data.size:
        for column, extent in zip(indices.data.reshape(-1, len(extents)).T, extents, strict=True):
            is_inside = int(column.min()) >= (-extent if from_end else 0) and int(column.max()) < extent
            need(is_inside, f"an index lies outside the extents {tuple(extents)}")


def as_s32(graph: Graph, indices: GraphTensor, shape: Sequence[int]) -> GraphTensor:
    """A wide index saturates, so that it cannot wrap back into range."""
    indices = graph.reshape(graph.retype(indices, indices.dtype.storage), shape)
    if indices.data is not None or indices.dtype == dsl.s32:
        return cast(graph, indices, dsl.s32)
    return graph.apply(ops.cast, indices, dtype=dsl.s32, overflow="saturate")


def _around(shape: Sequence[int], first: int, stop: int) -> tuple[int, int, int]:
    return math.prod(shape[:first]), math.prod(shape[first:stop]), math.prod(shape[stop:])


def as_lattice(indices: Array) -> kernels.Lattice | None:
    """Exporters write slices and sliding windows as lists of indices. As a lattice they need no look-ups."""
    rest, shape, steps = indices.ravel(), list[int](), list[int]()
    while len(rest) > 1 and len(shape) < _MOST_AXES_OF_A_GRID:
        gaps = np.diff(rest)
        count = 1 + int(np.argmax(np.append(gaps != gaps[0], True)))
        if len(rest) % count or (np.diff(rest.reshape(-1, count)) != gaps[0]).any():
            return None
        rest, shape, steps = rest[::count], [count, *shape], [int(gaps[0]), *steps]
    return kernels.Lattice(int(rest[0]), (*shape,), (*steps,)) if len(rest) == 1 else None


def take(
    graph: Graph, tensor: GraphTensor, indices: GraphTensor, axis: int, *, from_end: bool = True
) -> GraphTensor:
    """As numpy's. Without `from_end` a negative index is out of range."""
    axis = axis_of(axis, tensor.rank)
    check_indices(indices, [tensor.shape[axis]], from_end)
    shape = (*tensor.shape[:axis], *indices.shape, *tensor.shape[axis + 1 :])
    if indices.data is not None and indices.info.size == 1:
        start = indices.data.item() + (tensor.shape[axis] if indices.data.item() < 0 else 0)
        return graph.reshape(sliced(graph, tensor, {axis: slice(start, start + 1)}), shape)
    table = graph.reshape(tensor, _around(tensor.shape, axis, axis + 1))
    is_regular = tensor.values is None and indices.info.size and not sizes.is_variable(tensor.shape[axis])
    if (
        is_regular
        and indices.data is not None
        and (lattice := as_lattice(indices.data.astype(np.int64) % tensor.shape[axis]))
    ):
        return graph.reshape(graph.apply(kernels.take_lattice, table, lattice=lattice), shape)
    flat = as_s32(graph, indices, (indices.info.size,))
    return graph.reshape(graph.apply(kernels.gather, table, flat, from_end=from_end), shape)


def take_in_batches(
    graph: Graph, tensor: GraphTensor, indices: GraphTensor, axis: int, batch_axes: int
) -> GraphTensor:
    """As `take`, with indices of its own for each entry of the first `batch_axes` axes. None is negative."""
    axis, batch = axis_of(axis, tensor.rank), tensor.shape[:batch_axes]
    fits = 0 <= batch_axes <= min(axis, indices.rank) and indices.shape[:batch_axes] == batch
    need(fits, f"indices of shape {indices.shape} do not share {batch_axes} axes with shape {tensor.shape}")
    check_indices(indices, [tensor.shape[axis]], from_end=False)
    batches, between, _ = _around(tensor.shape, batch_axes, axis)
    count = math.prod(indices.shape[batch_axes:])
    places = broadcast(graph, as_s32(graph, indices, (batches, 1, count)), (batches, between, count))
    points = graph.reshape(places, (batches * between, count, 1))
    table = graph.reshape(tensor, _around(tensor.shape, axis, axis + 1))
    taken = graph.apply(kernels.gather_points, table, points, extents=(tensor.shape[axis],), from_end=False)
    return graph.reshape(
        taken, (*tensor.shape[:axis], *indices.shape[batch_axes:], *tensor.shape[axis + 1 :])
    )


def take_along_axis(graph: Graph, tensor: GraphTensor, indices: GraphTensor, axis: int) -> GraphTensor:
    """As numpy's, but on the other axes `indices` may be the shorter."""
    axis = axis_of(axis, tensor.rank)
    check_indices(indices, [tensor.shape[axis]])
    others = {at: extent for at, extent in enumerate(indices.shape) if at != axis}
    fits = indices.rank == tensor.rank and all(extent <= tensor.shape[at] for at, extent in others.items())
    need(fits, f"indices of shape {indices.shape} do not suit shape {tensor.shape}")
    tensor = sliced(graph, tensor, {at: slice(extent) for at, extent in others.items()})
    table = graph.reshape(tensor, _around(tensor.shape, axis, axis + 1))
    places = as_s32(graph, indices, _around(indices.shape, axis, axis + 1))
    return graph.reshape(graph.apply(kernels.gather_along, table, places), indices.shape)


def indexed_extents(
    tensor: GraphTensor, points: GraphTensor, batch_axes: int, from_end: bool = True
) -> tuple[int, ...]:
    fits = (
        0 <= batch_axes < points.rank
        and 0 < points.shape[-1] <= tensor.rank - batch_axes
        and points.shape[:batch_axes] == tensor.shape[:batch_axes]
    )
    need(fits, f"indices of shape {points.shape} do not suit shape {tensor.shape}")
    extents = tensor.shape[batch_axes : batch_axes + points.shape[-1]]
    check_indices(points, extents, from_end)
    return extents


def take_points(
    graph: Graph, tensor: GraphTensor, points: GraphTensor, batch_axes: int = 0, *, from_end: bool = True
) -> GraphTensor:
    """The last axis of `points` holds an index for each of the tensor's axes after the batch."""
    extents = indexed_extents(tensor, points, batch_axes, from_end)
    stop = batch_axes + len(extents)
    table = graph.reshape(tensor, _around(tensor.shape, batch_axes, stop))
    places = as_s32(graph, points, _around(points.shape, batch_axes, points.rank - 1))
    taken = graph.apply(kernels.gather_points, table, places, extents=extents, from_end=from_end)
    return graph.reshape(taken, (*points.shape[:-1], *tensor.shape[stop:]))


def take_run(
    graph: Graph, tensor: GraphTensor, start: GraphTensor, count: int, step: int, axis: int
) -> GraphTensor:
    """So many entries of an axis, from a start that comes with the inputs. All of them must lie inside."""
    first = graph.reshape(cast(graph, start, dsl.s64), (1,))
    indices = graph.apply(ops.add, first, movement.counting(graph, 0, count, step, dsl.s64), overflow="wrap")
    return take(graph, tensor, indices, axis, from_end=False)
