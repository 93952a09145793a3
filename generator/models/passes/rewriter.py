"""The frame of a pass: it visits the nodes in order, and builds the next graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...progress import counted
from ..graph import Graph, GraphNode, GraphTensor


class Rewriter:
    def __init__(self, old: Graph) -> None:
        self.old, self.consumers = old, old.consumers()
        self.graph = replace(old, nodes=[])
        self.replaced: dict[GraphTensor, GraphTensor] = {}

    def rewrite(self, node: GraphNode) -> Sequence[GraphTensor] | None:
        """Add what computes the node's outputs to `graph` and return them, or None to keep the node."""
        raise NotImplementedError

    def current(self, tensor: GraphTensor) -> GraphTensor:
        return self.replaced.get(tensor, tensor)

    def inputs(self, node: GraphNode) -> list[GraphTensor | None]:
        return [tensor and self.current(tensor) for tensor in node.inputs]

    def only_consumer(self, tensor: GraphTensor) -> GraphNode | None:
        return self.consumers[tensor][0] if len(self.consumers[tensor]) == 1 else None

    def run(self) -> Graph:
        for node in counted("simplifying the graph", self.old.nodes):
            if node.result in self.replaced:
                continue
            self.graph.origins = node.origins
            results = self.rewrite(node)
            if results is None:
                self.graph.nodes.append(replace(node, inputs=tuple(self.inputs(node))))
            else:
                self.replaced.update(zip(node.outputs, results, strict=False))
        return replace(self.graph, outputs=[*map(self.current, self.old.outputs)])
