"""Operators that put values at the indices in a tensor."""

from __future__ import annotations

import math

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes
from acl_gen.dsl.ops.scattering import Combination
from acl_gen.dsl.trace import MAX_RANK

from .. import scatter_kernels
from ..errors import need
from ..graph import Graph, GraphTensor, constant
from . import formulas, movement
from .gathering import as_lattice, as_s32, check_indices, indexed_extents


def put_points(
    graph: Graph, tensor: GraphTensor, points: GraphTensor, updates: GraphTensor, combine: Combination
) -> GraphTensor:
    """The last axis of `points` holds an index for each of the tensor's first axes."""
    extents = indexed_extents(tensor, points, 0)
    rest, count = tensor.shape[len(extents) :], math.prod(points.shape[:-1])
    need(updates.shape == (*points.shape[:-1], *rest), f"its updates cannot have shape {updates.shape}")
    table = graph.reshape(tensor, (math.prod(extents), math.prod(rest)))
    if combine == "replace" and points.data is not None and count and not sizes.is_variable(extents):
        entries = np.ravel_multi_index(tuple(points.data.reshape(count, -1).T), extents, mode="wrap")
        if len(np.unique(entries)) == count and (lattice := as_lattice(np.asarray(entries))):
            rows = graph.reshape(updates, (*lattice.shape, math.prod(rest)))
            return graph.reshape(
                graph.apply(scatter_kernels.put_lattice, table, rows, lattice=lattice), tensor.shape
            )
    operands = as_s32(graph, points, (count, len(extents))), graph.reshape(updates, (count, math.prod(rest)))
    result = graph.apply(scatter_kernels.put_points, table, *operands, extents=extents, combine=combine)
    return graph.reshape(result, tensor.shape)


def put_along_axis(
    graph: Graph,
    tensor: GraphTensor,
    indices: GraphTensor,
    updates: GraphTensor,
    axis: int,
    combine: Combination,
) -> GraphTensor:
    """As numpy's, but on the other axes `indices` may be the shorter."""
    check_indices(indices, [tensor.shape[axis]])
    fits = indices.shape == updates.shape and indices.rank == tensor.rank
    fits = fits and all(at == axis or extent <= tensor.shape[at] for at, extent in enumerate(indices.shape))
    need(fits, f"indices {indices.shape} and updates {updates.shape} do not suit shape {tensor.shape}")
    places = as_s32(graph, indices, indices.shape)
    return graph.apply(scatter_kernels.put_along, tensor, places, updates, axis=axis, combine=combine)


def put_rows(
    graph: Graph, cache: GraphTensor, updates: GraphTensor, starts: GraphTensor, axis: int, wraps: bool
) -> GraphTensor:
    """Each batch's updates go from its start on, along one axis."""
    batch, room, count = cache.shape[0], cache.shape[axis], updates.shape[axis]
    fits = (
        axis > 0 and updates.shape == (*cache.shape[:axis], count, *cache.shape[axis + 1 :]) and count <= room
    )
    need(
        fits and starts.shape == (batch,),
        f"updates {updates.shape} and indices {starts.shape} do not suit {cache.shape}",
    )
    first = graph.reshape(movement.cast(graph, starts, dsl.s64), (batch, 1))
    rows = graph.apply(ops.add, first, movement.counting(graph, 0, count, 1, dsl.s64), overflow="wrap")
    if wraps:
        rows = formulas.floored(graph, rows, movement.from_sizes(graph, [room]))[1]
    check_indices(rows, [room], from_end=False)
    heads, inner = math.prod(cache.shape[1:axis]), math.prod(cache.shape[axis + 1 :])
    old, new = (
        graph.reshape(cache, (batch, heads, room, inner)),
        graph.reshape(updates, (batch, heads, count, inner)),
    )
    return graph.reshape(
        graph.apply(scatter_kernels.put_rows, old, as_s32(graph, rows, rows.shape), new), cache.shape
    )


def put_box(graph: Graph, tensor: GraphTensor, updates: GraphTensor, starts: GraphTensor) -> GraphTensor:
    """A box that would stick out is moved inside."""
    fits = updates.rank == tensor.rank and starts.shape == (tensor.rank,) and starts.dtype.is_integer
    fits = fits and all(own <= whole for own, whole in zip(updates.shape, tensor.shape, strict=True))
    need(fits, f"updates {updates.shape} and starts {starts.shape} do not suit shape {tensor.shape}")
    added = MAX_RANK - tensor.rank
    places = graph.apply(
        ops.concatenate, constant([0] * added, dsl.s32), as_s32(graph, starts, starts.shape), axis=0
    )
    old, new = (graph.reshape(each, (*[1] * added, *each.shape)) for each in (tensor, updates))
    return graph.reshape(graph.apply(scatter_kernels.put_box, old, places, new), tensor.shape)
