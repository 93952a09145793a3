"""What the operators of attention share: heads, caches and masks.

Heads lie as (batch, heads, positions, size).
"""

from __future__ import annotations

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from ... import transformer_kernels as kernels
from ...errors import need
from ...graph import Graph, GraphTensor, constant
from .. import formulas, gathering, movement


def in_heads(graph: Graph, x: GraphTensor, heads: int | None) -> GraphTensor:
    """From (batch, positions, heads * size)."""
    need(
        x.rank == 3 and heads and heads > 0 and x.shape[2] % heads == 0,
        f"shape {x.shape} cannot be cut into {heads} heads",
    )
    assert heads
    return graph.transpose(graph.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))


def joined(graph: Graph, x: GraphTensor) -> GraphTensor:
    batch, heads, positions, size = x.shape
    return graph.reshape(graph.transpose(x, (0, 2, 1, 3)), (batch, positions, heads * size))


def after(graph: Graph, past: GraphTensor | None, new: GraphTensor) -> GraphTensor:
    return graph.apply(ops.concatenate, past, new, axis=2) if past else new


def by_batch(graph: Graph, numbers: GraphTensor) -> GraphTensor:
    """One number for each batch, as s32 that broadcasts against the scores."""
    return graph.reshape(movement.cast(graph, numbers, dsl.s32), (numbers.info.size, 1, 1, 1))


def places(graph: Graph, count: int, start: int = 0) -> GraphTensor:
    return movement.counting(graph, start, count, 1, dsl.s32)


def visible(
    graph: Graph, lengths: GraphTensor, queries: int, keys: int, window: tuple[int | None, int | None]
) -> GraphTensor:
    """The keys that each query sees, where each batch has so many, and its last query stands at the last."""
    columns, lengths = places(graph, keys), by_batch(graph, lengths)
    own = graph.apply(ops.add, lengths, graph.reshape(places(graph, queries, -queries), (queries, 1)))
    conditions = [graph.apply(ops.less, columns, lengths)]
    for side, sign, compare in zip(window, (-1, 1), (ops.greater_equal, ops.less_equal), strict=True):
        if side is not None:
            conditions.append(
                graph.apply(compare, columns, graph.apply(ops.add, own, constant(sign * side, dsl.s32)))
            )
    return formulas.combined(graph, ops.logical_and, conditions)


def hiding(
    graph: Graph, is_seen: GraphTensor, bias: GraphTensor | None, hidden: float, dtype: dsl.DType
) -> GraphTensor:
    """A mask of floats, which adds `hidden` to the scores that are not seen."""
    mask = graph.apply(ops.select, is_seen, constant(0, dtype), constant(hidden, dtype))
    return graph.apply(ops.add, mask, bias) if bias else mask


def angles_at(
    graph: Graph, tables: tuple[GraphTensor, GraphTensor], positions: GraphTensor
) -> list[GraphTensor]:
    """The cosines and the sines of (batch, positions), as they broadcast against heads."""
    need(
        positions.rank == 2 and all(each.rank == 2 for each in tables),
        "its positions and its caches need 2 axes each",
    )
    return [
        movement.unsqueeze(graph, gathering.take(graph, each, positions, 0, from_end=False), [1])
        for each in tables
    ]


def angles_from(
    graph: Graph, tables: tuple[GraphTensor, GraphTensor], start: int, count: int
) -> list[GraphTensor]:
    """As `angles_at`, for a run of positions. The rows that no size reaches are not stored."""
    most = sizes.largest(start + count)
    if any(each.rank != 2 or each.shape[0] < most for each in tables):
        return angles_at(graph, tables, graph.reshape(places(graph, count, start), (1, count)))
    reached = (movement.sliced(graph, each, {0: slice(most)}) for each in tables)
    return [graph.apply(kernels.rows_from, each, start=start, count=count) for each in reached]
