"""Keeps weights as small as the file has them.

Importers turn them into floats, and note what those came from.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from acl_gen import dsl
from acl_gen.dsl import ops, sizes

from .. import block_kernels, kernels
from ..block_weights import BlockWeights
from ..graph import Graph, GraphNode, GraphTensor
from ..importers import blocks, movement
from ..transformer_kernels import from_bf16
from .kinds import WEIGHTED, activation_of
from .rewriter import Rewriter

_FEWEST_WEIGHTS = 256  # fewer take less room than the code that would widen them
# With so many uses of each weight in a run, to widen them all first is faster than to do it in the loop.
_USES_TO_WIDEN_FIRST = 32


def keep_weights_small(graph: Graph) -> Graph:
    return _Shrinker(graph).run()


def tie_block_tables(graph: Graph) -> Graph:
    """A table of quantized embeddings that is also the weights of a product is stored once."""
    return _Tier(graph).run()


def _as_blocks(weights: GraphTensor, axis: int) -> BlockWeights | None:
    """Of a matrix, with the blocks along that axis. Bytes with a scale for each row are one block a row."""
    if weights.blocks:
        return weights.blocks if weights.blocks.axis == axis else None
    stored = weights.quantized
    if not (stored and stored.quantization and stored.data is not None and stored.dtype.bits == 8):
        return None
    scales = np.array(stored.quantization.scales, np.float32)
    is_by_row = stored.quantization.axis % stored.rank != axis % stored.rank
    if scales.size > 1 and not is_by_row:
        return None
    steps = stored.data.reshape(stored.shape[-2:])
    steps = steps if axis == -1 else steps.T
    zero_points = np.asarray(stored.quantization.zero_point)
    return BlockWeights.of(
        steps, scales.reshape(-1, 1), zero_points, 4 if stored.format else 8, steps.shape[1]
    )


def _is_pointwise(node: GraphNode, weights: GraphTensor) -> bool:
    """Whether it is a convolution that multiplies each pixel by one matrix."""
    if node.operator is not ops.conv2d or tuple(node.arguments["stride"]) != (1, 1):
        return False
    return weights.shape[:3] == (1, 1, node.source.shape[-1]) and not _pads(node)


def _pads(node: GraphNode) -> bool:
    return not isinstance(sides := node.arguments["padding"], str) and any(map(any, sides))


class _Shrinker(Rewriter):
    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        is_table = node.operator is kernels.gather
        if not is_table and node.operator not in WEIGHTED:
            return None
        weights = node.inputs[0 if is_table else 1]
        assert weights
        if weights.data is None or not weights.dtype.is_float or weights.info.size < _FEWEST_WEIGHTS:
            return None
        result = self._look_up(node, weights) if is_table else self._product(node, weights)
        return [result] if result else None

    def _widened(self, stored: GraphTensor, dtype: dsl.DType) -> GraphTensor:
        """In each run, even if it is constant."""
        operator = (
            ops.dequantize if stored.quantization else from_bf16 if stored.dtype == dsl.u16 else ops.cast
        )
        return self.graph.add(operator, [stored], {"dtype": dtype}, may_fold=False)[0]

    def _look_up(self, node: GraphNode, table: GraphTensor) -> GraphTensor | None:
        _, indices = filter(None, self.inputs(node))
        if table.shape[0] == 1 and (rows := _as_blocks(table, -1)):
            taken = blocks.rows(
                self.graph, rows, indices, table.shape[2], table.dtype, node.arguments["from_end"]
            )
            return self.graph.reshape(taken, node.result.shape)
        if table.quantized and not table.quantized.quantization:
            return self._widened(
                self.graph.apply(kernels.gather, table.quantized, indices, **node.arguments), table.dtype
            )
        return None

    def _product(self, node: GraphNode, weights: GraphTensor) -> GraphTensor | None:
        assert node.operator and node.plan
        src, stored, bias = self.current(node.source), weights.quantized, [*self.inputs(node), None][2]
        needs_blocks = weights.blocks or (stored and (stored.format or self.graph.fast_math))
        is_dense = node.operator is ops.fully_connected or _is_pointwise(node, weights)
        if is_dense and needs_blocks and (columns := _as_blocks(weights, -2)):
            result, activation = blocks.product(self.graph, src, columns, bias), activation_of(node)
            return (
                result
                if activation.function == "identity"
                else self.graph.apply(ops.activation, result, **vars(activation))
            )
        scales = stored and stored.quantization
        if stored is None or (
            scales and len(scales.scales) > 1 and scales.axis % stored.rank != stored.rank - 1
        ):
            return None
        if node.operator is ops.conv2d and len(node.plan.launches) > 1:
            return None  # Winograd's form has weights of its own
        uses = sizes.smallest(math.prod(node.result.shape[:-1]))
        takes_bf16 = stored.dtype == dsl.u16 and self.graph.fast_math and node.operator is ops.fully_connected
        if uses >= _USES_TO_WIDEN_FIRST and not takes_bf16:
            stored = self._widened(stored, weights.dtype)
        elif node.operator is ops.conv2d and is_dense:
            matrix = self.graph.reshape(stored, stored.shape[-2:])
            return self.graph.apply(ops.fully_connected, src, matrix, bias, activation=activation_of(node))
        return self.graph.apply(node.operator, src, stored, bias, **node.arguments)


def _weights_of(node: GraphNode) -> BlockWeights | None:
    is_gather = node.operator is block_kernels.gather_blocks
    if not is_gather and node.operator is not ops.block_matmul:
        return None
    operands = (node.inputs[at] for at in (0 if is_gather else 1, 2, 3))
    packed, scales, zero_points = (each.data if each else None for each in operands)
    if packed is None or scales is None or packed.shape[2] % block_kernels.WORD_BYTES:
        return None
    return BlockWeights(packed, scales, zero_points, node.arguments["bits"])


class _Tier(Rewriter):
    def __init__(self, old: Graph) -> None:
        super().__init__(old)
        users = {node: weights for node in old.nodes if (weights := _weights_of(node))}
        self._tiles: dict[GraphNode, list[GraphTensor | None]] = {}
        for table in (weights for node, weights in users.items() if node.operator is not ops.block_matmul):
            alike = [node for node, weights in users.items() if weights.is_like(table)]
            if any(node.operator is ops.block_matmul for node in alike):
                self._tiles |= dict.fromkeys(alike, blocks.operands(block_kernels.in_tiles(table)))

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        if node not in self._tiles:
            return None
        (tiles, *others), inputs, graph = self._tiles[node], self.inputs(node), self.graph
        if node.operator is block_kernels.gather_blocks:
            extents = node.source.shape[:1]
            return graph.add(
                block_kernels.gather_tiles,
                [tiles, inputs[1], *others],
                {**node.arguments, "extents": extents},
            )
        arguments = {"bits": node.arguments["bits"], "quantize": node.arguments["fast_math"]}
        product = graph.apply(block_kernels.tiled_matmul, inputs[0], tiles, *others, **arguments)
        *leading, tile_count, columns = product.shape
        padded = graph.reshape(product, (*leading, tile_count * columns))
        result = movement.sliced(graph, padded, {len(leading): slice(node.result.shape[-1])})
        return [graph.apply(ops.add, result, inputs[4]) if inputs[4] else result]
