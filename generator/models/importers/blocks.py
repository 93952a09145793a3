"""Products and look-ups with weights that are quantized in blocks."""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl import DType, ops
from acl_gen.dsl.dtypes import Array

from ..block_kernels import gather_blocks
from ..block_weights import BlockWeights
from ..graph import Graph, GraphTensor, constant
from . import gathering, movement


def operands(arrays: Sequence[Array | None]) -> list[GraphTensor | None]:
    return [None if each is None else constant(each, name="weights") for each in arrays]


def product(
    graph: Graph, src: GraphTensor, weights: BlockWeights, bias: GraphTensor | None, quantize: bool = False
) -> GraphTensor:
    """Each row of `src` times each row of the weights.

    With `quantize`, src is quantized even without fast math.
    """
    if missing := weights.length - src.shape[-1]:
        src = graph.apply(ops.pad, src, padding=((0, 0),) * (src.rank - 1) + ((0, missing),))
    return graph.apply(
        ops.block_matmul, src, *operands(weights[:3]), bias, bits=weights.bits, fast_math=quantize
    )


def rows(
    graph: Graph,
    weights: BlockWeights,
    indices: GraphTensor,
    length: int,
    dtype: DType,
    from_end: bool = True,
) -> GraphTensor:
    """The first `length` floats of the rows at these indices."""
    gathering.check_indices(indices, weights.scales.shape[:1], from_end)
    table, *others = operands(weights[:3])
    flat = gathering.as_s32(graph, indices, (indices.info.size,))
    taken = graph.apply(
        gather_blocks, table, flat, *others, bits=weights.bits, from_end=from_end, dtype=dtype
    )
    whole = graph.reshape(taken, (*indices.shape, weights.length))
    return movement.sliced(graph, whole, {indices.rank: slice(length)})
