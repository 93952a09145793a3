"""Finds the means of normalizations that an exporter has spelled out, and keeps their last digits."""

from __future__ import annotations

from collections.abc import Sequence

from acl_gen.dsl import ops

from .. import kernels, moments
from ..graph import Graph, GraphNode, GraphTensor
from .rewriter import Rewriter

_SUBTRACTIONS = (ops.sub, ops.squared_difference)
_SAME_VALUES = (None, kernels.broadcast, ops.transpose)


def pivot_subtracted_means(graph: Graph) -> Graph:
    """A subtraction cancels the leading digits of a mean, and may leave only the error of its sum."""
    return _Centring(graph).run()


class _Centring(Rewriter):
    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        if (
            node.operator is not ops.reduce_mean
            or not node.source.dtype.is_float
            or not node.source.info.size
        ):
            return None
        if not self._is_subtracted(node.result):
            return None
        axis, keepdims = node.arguments.get("axis"), node.arguments.get("keepdims", False)
        return [
            self.graph.apply(moments.pivoted_mean, self.current(node.source), axis=axis, keepdims=keepdims)
        ]

    def _is_subtracted(self, mean: GraphTensor) -> bool:
        copies = [mean]
        while copies:
            for reader in filter(None, self.consumers[copies.pop()]):
                if reader.operator in _SUBTRACTIONS:
                    return True
                if reader.operator in _SAME_VALUES:
                    copies.append(reader.result)
        return False
