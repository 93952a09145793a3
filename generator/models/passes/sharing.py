"""Spares work that is done twice, or whose result is cut off."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from acl_gen.dsl import ops

from .. import kernels
from ..graph import Graph, GraphNode, GraphTensor
from .matching import Matcher
from .rewriter import Rewriter

_MOST_COMPARED_BYTES = 1 << 20  # larger constants are the same only if they lie in one place
# Each row of their result comes from that row of their first operand, and their other operands are constant.
_BY_ROWS = (ops.block_matmul, ops.fully_connected, ops.layer_norm, ops.rms_norm)


def merge_equal_nodes(graph: Graph) -> Graph:
    return _Merger(graph).run()


def slice_rows_first(graph: Graph) -> Graph:
    """Where only some rows of a product are kept, such as the last token's, only those are computed."""
    return _Slicer(graph).run()


class _Merger(Rewriter):
    def __init__(self, old: Graph) -> None:
        super().__init__(old)
        self._seen: dict[Hashable, GraphNode] = {}

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        inputs = tuple(map(_identity, self.inputs(node)))
        # To Python 0.0 equals -0.0, so the arguments count as they are spelled.
        arguments = tuple(
            (name, id(value) if hasattr(value, "shape") else repr(value))
            for name, value in node.arguments.items()
        )
        first = self._seen.setdefault(
            (node.operator, node.bodies, inputs, arguments, *(x.info for x in node.outputs)), node
        )
        is_returned = any(None in self.consumers[each] for each in node.outputs)
        return None if first is node or is_returned else first.outputs


def _identity(tensor: GraphTensor | None) -> Hashable:
    if tensor is None or tensor.data is None:
        return tensor
    is_small = tensor.data.nbytes <= _MOST_COMPARED_BYTES
    return tensor.info, tensor.data.tobytes() if is_small else tensor.data.ctypes.data


class _Slicer(Matcher):
    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        keeps_rows_whole = node.operator in (ops.strided_slice, kernels.part_of) and _keeps_last_axis(node)
        return [self._sliced(node, node.source)] if keeps_rows_whole and self._by_rows(node.source) else None

    def _by_rows(self, tensor: GraphTensor) -> GraphNode | None:
        node = self.producers.get(tensor)
        if node is None or node.operator not in _BY_ROWS or not self.is_private(tensor):
            return None
        has_one_rank = node.source.rank == tensor.rank and len(node.outputs) == 1
        return (
            node if has_one_rank and all(each.data is not None for each in node.inputs[1:] if each) else None
        )

    def _sliced(self, cut: GraphNode, tensor: GraphTensor) -> GraphTensor:
        if (node := self._by_rows(tensor)) and node.operator:
            rows = self._sliced(cut, node.source)
            self.graph.origins = node.origins
            return self.graph.add(node.operator, [rows, *node.inputs[1:]], node.arguments)[0]
        arguments = dict(cut.arguments)
        if cut.operator is kernels.part_of:
            arguments["slices"] = (*arguments["slices"][:-1], (None, None, None))
        else:
            arguments["end"] = (*arguments["end"][:-1], tensor.shape[-1])
        assert cut.operator
        return self.graph.apply(cut.operator, self.current(tensor), **arguments)


def _keeps_last_axis(cut: GraphNode) -> bool:
    if (
        cut.result.rank != cut.source.rank
        or cut.result.shape[-1:] != cut.source.shape[-1:]
        or cut.source.rank < 2
    ):
        return False
    if cut.operator is kernels.part_of:
        return cut.arguments["slices"][-1][2] in (None, 1)
    is_plain = (
        cut.arguments.keys() == {"begin", "end", "strides"} and len(cut.arguments["end"]) == cut.source.rank
    )
    return is_plain and (cut.arguments["begin"][-1], cut.arguments["strides"][-1]) == (0, 1)
